package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

// account has SQS and no other service, and in it the queue billing, which redrives to billing-dlq.
type account struct {
	*fakesqs.Server
	t                 testing.TB
	endpoint, dir     string
	source, dlq, fifo string
	// ahead is how far SQS's clock has been moved on.
	ahead *atomic.Int64
}

func newAccount(t testing.TB, fifo string) account {
	t.Helper()
	a := account{t: t, dir: filepath.Join(t.TempDir(), "billing"), source: "billing" + fifo, dlq: "billing-dlq" + fifo, fifo: fifo, ahead: new(atomic.Int64)}
	a.Server = fakesqs.New(fakesqs.Options{Now: func() time.Time { return time.Now().Add(time.Duration(a.ahead.Load())) }})
	server := httptest.NewServer(a.Server)
	t.Cleanup(server.Close)
	a.endpoint = server.URL
	a.create(a.dlq, "")
	a.create(a.source, a.dlq)
	return a
}

func (a account) create(name, dlq string) {
	attributes := map[string]string{}
	if a.fifo != "" {
		attributes["FifoQueue"] = "true"
	}
	if dlq != "" {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":1}`, fakesqs.ARN(dlq))
	}
	require.NoError(a.t, a.CreateQueue(a.t.Context(), name, attributes))
}

func (a account) client() sqsio.Client { return sqsio.Client{API: a.Client()} }

// order is the body of the nth message. Every third is a refund.
func order(n int) string {
	return fmt.Sprintf(`{"n":%d,"type":%q}`, n, []string{"refund", "charge", "charge"}[n%3])
}

func orders(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, order(n))
	}
	return bodies
}

func refunds(bodies []string) (only, others []string) {
	isRefund := func(body string) bool { return strings.Contains(body, "refund") }
	return slices.DeleteFunc(slices.Clone(bodies), func(b string) bool { return !isRefund(b) }), slices.DeleteFunc(slices.Clone(bodies), isRefund)
}

// send puts messages in a queue, in two groups if it is FIFO.
func (a account) send(queue string, bodies ...string) {
	messages := make([]sqsio.Outgoing, len(bodies))
	for i, body := range bodies {
		if messages[i].Body = body; a.fifo != "" {
			messages[i].GroupID, messages[i].DeduplicationID = fmt.Sprint("g", i%2), body
		}
	}
	for _, sent := range a.client().Send(a.t.Context(), queue, messages) {
		require.NoError(a.t, sent.Err)
	}
}

// take receives what a queue has ready.
func (a account) take(ctx context.Context, queue string, hideFor int32) (bodies, handles []string) {
	out, err := a.Client().ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &queue, MaxNumberOfMessages: 10, VisibilityTimeout: hideFor})
	if ctx.Err() != nil || !assert.NoError(a.t, err) {
		return nil, nil
	}
	for _, m := range out.Messages {
		bodies, handles = append(bodies, *m.Body), append(handles, *m.ReceiptHandle)
	}
	return bodies, handles
}

// step is one poll by a queue's consumer, which deletes the messages or else fails them. It returns them.
func (a account) step(ctx context.Context, queue string, succeed bool) []string {
	bodies, handles := a.take(ctx, queue, 600)
	if ctx = context.WithoutCancel(ctx); succeed {
		a.client().Delete(ctx, queue, handles)
		return bodies
	}
	for _, handle := range handles {
		a.client().Hide(ctx, queue, []sqsio.Hidden{{ReceiptHandle: handle}})
	}
	return bodies
}

// drain empties a queue, into its DLQ unless it is to succeed, and returns what it had.
func (a account) drain(queue string, succeed bool) (all []string) {
	for bodies := []string{""}; len(bodies) > 0; all = append(all, bodies...) {
		bodies = a.step(a.t.Context(), queue, succeed)
	}
	return all
}

// deadLetter has a queue's redrive policy move messages to the DLQ.
func (a account) deadLetter(queue string, bodies ...string) {
	a.send(queue, bodies...)
	a.drain(queue, false)
}

// consume runs a consumer until stop is called, which returns the messages that it got.
func (a account) consume(queue string, succeed bool) (stop func() []string) {
	var stopping atomic.Bool
	result := make(chan []string, 1)
	go func() {
		var all []string
		for ctx := a.t.Context(); !stopping.Load() && ctx.Err() == nil; {
			bodies := a.step(ctx, queue, succeed)
			if all = append(all, bodies...); len(bodies) == 0 {
				time.Sleep(10 * time.Millisecond)
			}
		}
		result <- all
	}()
	return func() []string {
		stopping.Store(true)
		return append(<-result, a.drain(queue, succeed)...)
	}
}

// assertDLQ checks that the DLQ has so many messages, and that none is hidden.
func (a account) assertDLQ(n int) {
	a.t.Helper()
	depth, err := a.client().Depth(a.t.Context(), a.dlq)
	require.NoError(a.t, err)
	assert.Equal(a.t, []int{n, 0}, []int{depth.Ready, depth.InFlight})
}

func (a account) scan(t *testing.T) ops.Scanned {
	t.Helper()
	return jsonLines[ops.Scanned](t, siding(t, "", "scan", a.dlq, a.dir, "--json", "--endpoint", a.endpoint).done(t))[0]
}

// on runs a command on the folder.
func (a account) on(t *testing.T, args ...string) result {
	t.Helper()
	return siding(t, "", append(args, "--archive", a.dir, "--endpoint", a.endpoint)...)
}

func (a account) count(t *testing.T, filter ...string) int {
	t.Helper()
	return strings.Count(a.on(t, append([]string{"ls", "--json"}, filter...)...).done(t), "\n")
}

func (a account) replay(t *testing.T, status int, args ...string) (replay.Progress, string) {
	t.Helper()
	r := a.on(t, append([]string{"replay", "--yes", "--json", "--rate", "1000"}, args...)...)
	require.Equal(t, status, r.status, r.stderr)
	return jsonLines[replay.Progress](t, r.stdout)[0], r.stderr
}

func TestAScanCopiesAQueueAndLeavesIt(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.deadLetter(a.source, orders(0, 90)...)
	a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
		assert.Contains(t, []string{"GetQueueAttributes", "ReceiveMessage", "ChangeMessageVisibilityBatch"}, call.Action)
		return fakesqs.Fault{}
	})
	first := siding(t, "", "scan", fakesqs.ARN(a.dlq), a.dir, "--endpoint", a.endpoint)
	assert.Equal(t, "billing-dlq: saw all 90 messages; added 90 letters to "+a.dir+"\n", first.done(t))
	assert.Contains(t, first.stderr, "could not check whether a Lambda function reads billing-dlq")
	a.assertDLQ(90)
	require.NoError(t, filepath.WalkDir(a.dir, func(path string, file fs.DirEntry, _ error) error {
		info, err := file.Info()
		assert.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))

	a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
		t.Errorf("reading a folder called %s", call.Action)
		return fakesqs.Fault{}
	})
	assert.Contains(t, a.on(t, "groups").done(t), "a redrive policy moved it from billing")
	assert.Equal(t, 30, a.count(t, "--where", `type == "refund"`))
	id := jsonLines[ops.Summary](t, a.on(t, "ls", "--json", "--where", "n == 7").done(t))[0].ID
	assert.Equal(t, order(7), a.on(t, "show", id[:12], "--body").done(t))
	assert.Contains(t, a.on(t, "export", id, "--format", "event").done(t), `"eventSource"`)
	assert.Contains(t, a.on(t, "discard", id, "--yes", "--note", "a test").stderr, "1 letter to discard in folder "+a.dir)
	assert.Equal(t, 1, a.count(t, "--status", "discarded"))
	a.on(t, "restore", id, "--yes").done(t)
	a.on(t, "show", "none").refused(t, exitFailed, "no letter in folder")
	a.SetHook(nil)

	a.step(t.Context(), a.dlq, true)
	a.deadLetter(a.source, orders(90, 95)...)
	second := a.scan(t)
	assert.Equal(t, []int{85, 5, 10}, []int{second.Seen, second.Added, second.Gone})
	assert.Equal(t, []int{95, 85}, []int{a.count(t), a.count(t, "--status", "open")})

	a.take(t.Context(), a.dlq, 600)
	hidden := a.scan(t)
	assert.Contains(t, hidden.Describe(), "saw 75 of about 85 messages, because another reader has hidden the rest")
	assert.Zero(t, hidden.Gone, "a message that is hidden has not left")
	assert.Contains(t, a.on(t, "groups").stderr, "The last scan of billing-dlq saw 75 of about 85")
}

func TestWhatLettersHaveInCommon(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.deadLetter(a.source, append(orders(0, 29), "not JSON")...)
	a.scan(t)
	assert.Contains(t, a.on(t, "groups").done(t), "has no error. Of its letters:\n   63% have type = \"charge\"  --where 'type == \"charge\"'\n")
	assert.Regexp(t, `^type +LETTERS .*\n"charge" +19 .*\n"refund" +10 .*\n- +1 .*\n$`, a.on(t, "groups", "--by", "type").done(t))
	assert.Contains(t, a.on(t, "groups", "--by", "attr:tenant", "--json").done(t), `{"count":30,`)
	assert.Regexp(t, `KEY +type +n +ERROR\n.* "refund" +3 +a redrive`, a.on(t, "ls", "--where", "n == 3", "--column", "type", "--column", "n").done(t))
	assert.Contains(t, a.on(t, "ls", "--where", "n == 3", "--column", "n", "--column", "none", "--json").done(t), `"fields":{"n":3}`)
	a.on(t, "groups", "--by", "n == 3").refused(t, exitUsage, "is not a field")
	a.on(t, "groups", "--by", "n", "--by", "type").refused(t, exitUsage, "given twice")
}

func TestAnInterruptedScanGivesEveryMessageBack(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.send(a.dlq, orders(0, 2000)...)
	ctx, interrupt := context.WithCancel(t.Context())
	var receives atomic.Int32
	a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
		if call.Action == "ReceiveMessage" && receives.Add(1) == 20 {
			interrupt()
		}
		return fakesqs.Fault{}
	})
	var out strings.Builder
	assert.Equal(t, exitFailed, run(ctx, []string{"scan", a.dlq, a.dir, "--endpoint", a.endpoint}, nil, &out, &out))
	assert.Contains(t, out.String(), "of about 2000 messages, because the scan did not finish")
	a.assertDLQ(2000)
	assert.Equal(t, 2000, a.count(t)+a.scan(t).Added)
	assert.Equal(t, 2000, a.count(t))
}

func TestWhatAScanRefuses(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.create("other-dlq", "")
	a.send(a.dlq, "one")
	a.scan(t)
	busy := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(busy, "notes.txt"), nil, 0o600))
	for says, args := range map[string][]string{
		"could move its messages to billing-dlq": {"scan", a.source, t.TempDir()},
		`there is no queue "biling"`:             {"scan", "biling", t.TempDir()},
		"not the ARN of an SQS queue":            {"scan", "arn:aws:sns:us-east-1:000000000000:billing", t.TempDir()},
		"give each queue its own folder":         {"scan", "other-dlq", a.dir},
		"has other files in it":                  {"scan", a.dlq, busy},
		"is not a folder that `siding scan`":     {"ls", "--archive", busy},
		"is the DLQ itself":                      {"replay", "--all", "--yes", "--archive", a.dir, "--to", a.dlq},
	} {
		siding(t, "", append(args, "--endpoint", a.endpoint)...).refused(t, exitFailed, says)
	}
	for command, says := range map[string]string{
		"scan billing-dlq":            "an argument is missing",
		"scan a b --stage prod":       "does not apply",
		"ls --archive a --stage prod": "give one of them",
		"ls --archive=":               "--archive is empty",
		"replay --all --to billing":   "--to goes with --archive",
		"pause billing --archive a":   "unknown flag",
	} {
		siding(t, "", strings.Fields(command)...).refused(t, exitUsage, says)
	}
	assert.Equal(t, "QUEUE        MESSAGES  REDRIVEN FROM\nbilling-dlq  1         billing\nother-dlq    0         -\n",
		siding(t, "", "scan", "--endpoint", a.endpoint).done(t))
}

func TestAScanRefusesAQueueThatLambdaReads(t *testing.T) {
	t.Parallel()
	a := startAdopting(t, `consumers: {plain: {sqs: {arn: "Q:plain-dlq", dead_letters: true}}}`, 0)
	siding(t, "", "scan", *a.url("plain-dlq"), t.TempDir(), "--endpoint", a.Endpoint()).refused(t, exitFailed, "archiver reads it")
}

func TestAFoldersReplayStopsAtAReturnAndThenFinishes(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.deadLetter(a.source, orders(0, 120)...)
	selected, others := refunds(orders(0, 120))
	a.scan(t)
	const where = `--where=type == "refund"`
	assert.Contains(t, a.on(t, "replay", where, "--dry-run").done(t), "The target is "+fakesqs.ARN(a.source))

	stop := a.consume(a.source, false)
	trial, _ := a.replay(t, exitFailed, where)
	stop()
	assert.Equal(t, []int{10, 10, 30}, []int{trial.Sent, trial.FailedAgain, trial.Unsent})
	a.assertDLQ(120)
	assert.Zero(t, a.scan(t).Added)
	assert.Equal(t, 120, a.count(t, "--status", "open"), "a letter that came back keeps its id")

	stop = a.consume(a.source, true)
	final, _ := a.replay(t, exitDone, where, "--watch", "1ms")
	assert.ElementsMatch(t, selected, stop())
	assert.Equal(t, []any{40, 40, ""}, []any{final.Sent, final.NotBack, final.Unverified})
	assert.Equal(t, 40, a.count(t, "--status", "sent"))
	a.assertDLQ(80)
	assert.Contains(t, a.on(t, "replay", where, "--yes").stderr, "No letters to replay")
	assert.ElementsMatch(t, others, a.drain(a.dlq, true))

	gone, _ := a.replay(t, exitDone, "--all")
	assert.Equal(t, []int{80, 80, 0}, []int{gone.Selected, gone.Gone, gone.Sent}, "only what is received again is sent")
}

func TestAFoldersReplayDeletesNothingThatItCouldNotSend(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fakesqs.Fault{"refused": {FailEntries: []string{"0", "1", "2"}}, "unanswered": {LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, "")
			a.deadLetter(a.source, orders(0, 3)...)
			a.scan(t)
			a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
				if call.Action == "SendMessageBatch" {
					return fault
				}
				return fakesqs.Fault{}
			})
			a.replay(t, exitFailed, "--all")
			a.assertDLQ(3)
			assert.Equal(t, 3, a.count(t, "--status", "open"))
		})
	}
}

func TestATrialDoesNotPassWhileItsReturnsAreHidden(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.deadLetter(a.source, orders(0, 40)...)
	a.scan(t)
	a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
		if call.Action == "DeleteMessageBatch" { // what was sent fails, and another reader takes it from the DLQ
			a.drain(a.source, false)
			a.take(t.Context(), a.dlq, 600)
		}
		return fakesqs.Fault{}
	})
	final, _ := a.replay(t, exitFailed, "--all", "--watch", "1ms", "--timeout", "3s")
	assert.Equal(t, []int{10, 30}, []int{final.Sent, final.Unsent})
}

const firstOrder = "--where=n == 0"

// sentButNotDeleted returns an account with two scanned letters. A replay has sent firstOrder, and failed to delete it.
func sentButNotDeleted(t *testing.T) account {
	t.Helper()
	a := newAccount(t, "")
	a.deadLetter(a.source, order(0), order(1))
	a.scan(t)
	a.SetHook(func(call fakesqs.Call) fakesqs.Fault {
		if call.Action == "DeleteMessageBatch" {
			return fakesqs.Fault{FailEntries: []string{"0"}}
		}
		return fakesqs.Fault{}
	})
	_, said := a.replay(t, exitFailed, firstOrder, "--watch", "1ms")
	assert.Contains(t, said, "could not be deleted")
	a.SetHook(nil)
	return a
}

func TestARerunDeletesWhatWasSentButNotDeleted(t *testing.T) {
	t.Parallel()
	for name, handled := range map[string]bool{"handled": true, "came back": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := sentButNotDeleted(t)
			assert.Equal(t, []string{order(0)}, a.drain(a.source, handled))
			var again []string
			if !handled {
				a.scan(t)
				a.assertDLQ(3)
				again = []string{order(0)}
			}

			stop := a.consume(a.source, true)
			a.replay(t, exitDone, firstOrder, "--watch", "1ms")
			assert.Equal(t, again, stop())
			assert.Equal(t, []string{order(1)}, a.drain(a.dlq, true))
		})
	}
}

func TestAFoldersReplayNeedsOneTarget(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.send(a.dlq, "stray")
	a.scan(t)
	// The one queue that redrives to the DLQ did not send it.
	a.on(t, "replay", "--all", "--yes").refused(t, exitFailed, "name the queue to send to with --to\nbilling-dlq is the DLQ of billing\n")

	a.create("shipping", a.dlq)
	a.deadLetter("shipping", "parcel")
	sendWrappers(t, a.Client(), a.dlq)
	a.scan(t)
	a.on(t, "replay", "--all", "--yes").refused(t, exitFailed, "came from a sender that SQS does not name, shipping")
	a.on(t, "replay", "--contains", "stray", "--yes").refused(t, exitFailed, "name the queue to send to with --to")
	assert.Contains(t, a.on(t, "replay", "--cause", "from shipping", "--dry-run").done(t), "The target is "+fakesqs.ARN("shipping"))

	stop := a.consume(a.source, true)
	_, said := a.replay(t, exitDone, "--all", "--to", a.source, "--watch", "1ms")
	assert.Regexp(t, `waiting for (the consumer of|any letter to come back from) billing[ ,]`, said)
	assert.ElementsMatch(t, append([]string{"stray", "parcel"}, wrappedPayloads...), stop())
	assert.Contains(t, said, "the payload was truncated")
	a.assertDLQ(1)
}

func TestAFIFOQueueIsSeenInPart(t *testing.T) {
	t.Parallel()
	a := newAccount(t, ".fifo")
	a.deadLetter(a.source, orders(0, 24)...)
	assert.Contains(t, a.scan(t).Describe(), "saw 20 of about 24 messages, because a FIFO queue shows at most the first 10")
	a.assertDLQ(24)

	stop := a.consume(a.source, true)
	final, said := a.replay(t, exitDone, "--where", "n < 6", "--watch", "1ms")
	assert.Contains(t, said, "The trial will be unverified")
	assert.Contains(t, final.Unverified, "FIFO")
	sent := stop()
	assert.ElementsMatch(t, orders(0, 6), sent)
	for n := range 4 {
		assert.Less(t, slices.Index(sent, order(n)), slices.Index(sent, order(n+2)), "a group keeps its order")
	}
	assert.Contains(t, a.scan(t).Describe(), "saw all 18 messages")
}

func TestAReplaySaysWhatItCouldNotReach(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	a.deadLetter(a.source, orders(0, 5)...)
	// Two more are in the folder, and then out of reach, as they would be behind 120,000 others.
	a.send(a.dlq, orders(5, 7)...)
	a.scan(t)
	var receives atomic.Int32
	limited := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(`"MaxNumberOfMessages":10`)) && receives.Add(1) > 1 {
			_, _ = io.WriteString(w, "{}")
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"MaxNumberOfMessages":10`), []byte(`"MaxNumberOfMessages":5`), 1)))
		a.ServeHTTP(w, r)
	}))
	defer limited.Close()
	a.endpoint = limited.URL

	stop := a.consume(a.source, true)
	final, said := a.replay(t, exitFailed, "--all", "--to", a.source, "--watch", "1ms")
	assert.ElementsMatch(t, orders(0, 5), stop())
	assert.Equal(t, []int{7, 5, 2}, []int{final.Selected, final.Sent, final.Unsent})
	assert.Contains(t, said, "could not reach 2 of the letters, which are still open: the replay saw 5 of about 7 messages")
	assert.Contains(t, said, "The trial is unverified")
	assert.Equal(t, 2, a.count(t, "--status", "open"))
}

// The letter that was sent is deleted only by a run that goes ahead, and not if it has come back unseen.
func TestARerunDeletesNothingElse(t *testing.T) {
	t.Parallel()
	a := sentButNotDeleted(t)
	assert.Contains(t, a.on(t, "replay", firstOrder, "--dry-run").done(t), "will be deleted")
	a.on(t, "replay", "--all").refused(t, exitUsage, "nothing was done")
	a.assertDLQ(2)

	a.drain(a.source, false)
	a.replay(t, exitDone, firstOrder)
	assert.Contains(t, a.drain(a.dlq, true), order(0))
	assert.Equal(t, 2, a.count(t, "--status", "open"))
}

func TestTwoMessagesWithOneFrameworkIDAreBothKept(t *testing.T) {
	t.Parallel()
	a := newAccount(t, "")
	failed := func(n int) string {
		return fmt.Sprintf(`{"Headers":{"NServiceBus.MessageId":"same","NServiceBus.FailedQ":"billing","n":"%d"},"Body":"e30="}`, n)
	}
	replayAll := func() []string {
		stop := a.consume(a.source, true)
		a.replay(t, exitDone, "--all", "--to", a.source, "--watch", "1ms")
		return stop()
	}
	a.send(a.dlq, failed(0))
	a.scan(t)
	require.Len(t, replayAll(), 1)

	a.send(a.dlq, failed(1), failed(2)) // each looks like the return of the first
	assert.Equal(t, []int{2, 0}, []int{a.scan(t).Added, a.scan(t).Added})
	assert.ElementsMatch(t, []string{failed(1), failed(2)}, replayAll())
	a.assertDLQ(0)
}
