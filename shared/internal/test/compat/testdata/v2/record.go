// Command record wrote the samples beside it. It runs a stage until work of each kind is pending, and
// saves the queues, the bucket and the ledger. It builds only at commit 2c8e68a, as shared/internal/record:
//
//	go run ./shared/internal/record FOLDER    # which holds stage.yaml
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const operator = "arn:aws:sts::111122223333:assumed-role/on-call/session"

var (
	ctx       = context.Background()
	stage     *memstack.Stage
	consumers = map[string]*memstack.Consumer{}
	// troubles says how the handler fails, by a body's first word.
	troubles = map[string]string{}
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T { check(err); return v }

func name(body string) string { return strings.Fields(body)[0] }

func handle(ctx context.Context, m consumer.Message[[]byte]) error {
	switch troubles[name(m.Raw)] {
	case "fail":
		return fmt.Errorf("order %q: 余额不足", name(m.Raw))
	case "reject":
		return consumer.Permanent(errors.New("the card was declined"))
	case "wait":
		return consumer.RetryAfter(10*time.Minute, errors.New("not ready"))
	case "down":
		return consumer.Unavailable(errors.New("the database is down"))
	case "panic":
		panic("oh no")
	case "crash":
		memstack.ProcessOf(ctx).Exit()
		return memstack.ErrCrashed
	}
	return nil
}

// send publishes bodies. Each may end in a colon and its trouble.
func send(to, key string, bodies ...string) {
	for _, body := range bodies {
		body, trouble, _ := strings.Cut(body, ":")
		troubles[name(body)] = trouble
		must(consumers[to].Publish(message.Message{Key: key, Body: body, Attributes: message.Attributes{{Name: "tenant", Value: "商店"}}}))
	}
}

func ledgerOf(consumer string) ledger.Ledger {
	return ledger.Ledger{Table: stage.Deps.Table, Consumer: consumer}
}

func letterOf(body string) (latest letter.Letter, record ledger.ReplayRecord) {
	for _, l := range must(stage.Letters()) {
		if name(l.Message.Body) == body && l.Replay >= latest.Replay {
			latest = l
		}
	}
	check(ledgerOf(latest.Consumer).FenceUnsharded(ctx))
	return latest, must(ledgerOf(latest.Consumer).AllRecords(ctx))[latest.ID]
}

// act makes the calls that `siding discard` and `siding restore` make.
func act(kind ledger.ActionKind, body string) {
	l, record := letterOf(body)
	action := ledger.Action{Kind: kind, By: operator, Note: "agreed", At: stage.Now().UTC(), Replay: record.LastReplay(ledger.FailureOf(l))}
	check(ledgerOf(l.Consumer).SaveRecord(ctx, l.ID, new(record.With(action))))
	if c := consumers[l.Consumer]; c.Settings.Handling.StrictOrder {
		check(c.Sender().SendEnvelopes(ctx, []handoff.Envelope{strict.ReleaseRequest(l.Message.Key, l.ID, stage.Now())}, stage.Now())[0])
	}
}

// clock runs the consumers while a replay waits, unless they are stopped.
type clock struct {
	*memstack.Stage
	stopped bool
}

func (c clock) Sleep(ctx context.Context, d time.Duration) (err error) {
	if !c.stopped {
		err = c.Drain(ctx)
	}
	c.Advance(d)
	return err
}

func replayLetter(body string, stopped bool) {
	l, record := letterOf(body)
	item, _ := replay.ItemOf(l, ledger.FailureOf(l), replay.PositionOf(l.Message.Origin), record, stage.Now())
	c := consumers[l.Consumer]
	_, err := replay.Run(ctx, replay.Deps{
		Table: stage.Deps.Table, Clock: clock{stage, stopped},
		Consumers: map[string]replay.Consumer{l.Consumer: {Sender: c.Sender(), Ordered: c.Settings.Queues.Retry.FIFO, Retention: c.Settings.Queues.Retry.Retention}},
		Load:      func(context.Context, replay.Item) (message.Message, error) { return l.Message, nil },
	}, []replay.Item{item}, replay.Options{By: operator, Timeout: time.Second})
	if !errors.Is(err, replay.ErrFailedAgain) && !errors.Is(err, replay.ErrNoAnswer) {
		check(err)
	}
}

func step(p memstack.Poller) { must(p.Step(ctx)) }

func run() {
	// Letters, one at a time so that they are not taken for an outage.
	for _, body := range []string{"open:fail", "crashed:crash", "resolved:reject", "again:reject", "discarded:reject", "restored:reject", "replaying:reject"} {
		send("orders", "", body, "healthy")
		check(stage.Drain(ctx))
	}
	send("payments", "a", "paid", "declined:reject", "a1", "a2")
	send("payments", "b", "panicked:panic", "b1")
	send("payments", "c", "refunded:reject", "c1", "c2")
	send("accounts", "k\xe9", "closed:reject", "k1 \x00\xff", "k2")
	send("invoices", "", "twin:reject", "twin:reject")
	step(consumers["invoices"].BrokerPoller(func(ctx context.Context, event []byte) ([]byte, error) {
		// Both have the same message_id.
		return consumers["invoices"].Invoke(ctx, bytes.Replace(event, []byte(`"messageId":"2"`), []byte(`"messageId":"1"`), 1))
	}))
	check(stage.Drain(ctx))
	send("payments", "d", "died:crash")
	send("payments", "a", "a3")
	send("accounts", "k\xe9", "k3")
	check(stage.Drain(ctx))
	delete(troubles, "resolved")
	replayLetter("resolved", false)
	replayLetter("again", false)
	act(ledger.ActionDiscard, "discarded")
	act(ledger.ActionDiscard, "restored")
	stage.Advance(time.Minute)
	act(ledger.ActionRestore, "restored")
	check(ledgerOf("orders").LogPause(ctx, ledger.Action{Kind: ledger.ActionPause, By: operator, At: stage.Now().UTC()}))

	// Work that is left pending. A Kafka key has 30 records in packed envelopes, of which two finish.
	send("clicks", "k\xe9", "click0:fail", "click1", "click2:wait")
	for n := 3; n < 30; n++ {
		send("clicks", "k\xe9", fmt.Sprint("click", n))
	}
	step(consumers["clicks"].BrokerPoller(consumers["clicks"].Invoke))
	delete(troubles, "click0")
	for n := range 12 {
		send("mail", "", fmt.Sprint("mail", n, ":down"))
		send("search", "", fmt.Sprint("search", n, ":fail"))
	}
	check(stage.SQS.UpdateQueue(ctx, "siding-stage-orders-retry", map[string]string{"MaximumMessageSize": "2048"}))
	send("orders", "", "waiting:wait", "spilled "+strings.Repeat("x", 3000)+":wait")
	send("invoices", "", "invoice:wait")
	check(stage.RunFor(ctx, 30*time.Second))
	replayLetter("replaying", true)
	act(ledger.ActionDiscard, "refunded")
	send("orders", "", "retrying:fail", "unarchived:reject")
	step(consumers["orders"].SourcePoller())
}

func save(dir string) {
	write := func(path string, data []byte) {
		path = filepath.Join(dir, path)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		f := must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644))
		must(f.Write(data))
		check(f.Close())
	}
	line := func(path string, fields map[string]any) { write(path, append(must(json.Marshal(fields)), '\n')) }
	for key, data := range stage.Bucket.Objects("") {
		write("bucket/"+key, data)
	}
	for _, r := range stage.Rows("") {
		line("ledger.jsonl", map[string]any{"pk": r.Partition, "sk": r.Sort, "data": json.RawMessage(r.Data), "serial": r.Serial})
	}
	fmt.Println("saved at", stage.Now().UTC())
	stage.Advance(time.Hour) // so that no message is hidden
	for _, c := range stage.Plan.Consumers {
		for _, q := range consumers[c.Name].Queues() {
			url := consumers[c.Name].QueuePoller(q, nil).QueueURL
			for left := 1; left > 0; left, _ = stage.SQS.Contents(q.Name) {
				for _, m := range must(stage.Deps.SQS.API.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
					QueueUrl: &url, MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
				})).Messages {
					attributes := map[string]string{}
					for name, a := range m.MessageAttributes {
						attributes[name] = *a.StringValue
					}
					// The receive that saves a message is left out of its count.
					receives := must(json.Number(m.Attributes["ApproximateReceiveCount"]).Int64()) - 1
					line("queues.jsonl", map[string]any{"queue": q.Name, "id": m.MessageId, "group": m.Attributes["MessageGroupId"], "receives": receives, "attributes": attributes, "body": m.Body})
					must(stage.Deps.SQS.API.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: m.ReceiptHandle}))
				}
			}
		}
	}
}

func main() {
	p := must(plan.Load(filepath.Join(os.Args[1], "stage.yaml")))
	stage = memstack.NewStage(p, memstack.Options{Output: io.Discard})
	stage.Advance(time.Date(2027, 1, 1, 5, 0, 0, 0, time.UTC).Sub(stage.Now()))
	for _, c := range p.Consumers {
		handler := consumer.Handler[[]byte](handle)
		if c.Name == "payments" {
			raw := func(m consumer.Message[[]byte]) string { return m.Raw }
			handler = consumer.Once(handle, consumer.OnceOptions[[]byte]{Key: func(m consumer.Message[[]byte]) string { return name(m.Raw) }, Payload: raw})
		}
		consumers[c.Name] = must(stage.Add(c, adapt.Handler(handler)))
	}
	run()
	save(os.Args[1])
}
