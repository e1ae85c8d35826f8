package compat

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	kafka  = "kafka: {topic: orders, brokers: [localhost:9092], auth: none, start: earliest, partitions: %d}"
	rabbit = "rabbitmq: {queue: rig, broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}"
)

// upgraded is today's consumer on the version 1 samples, just after they were stored.
type upgraded struct {
	*memstack.Consumer
	t *testing.T
	// handled lists the IDs that the handler saw, and attempts their attempt numbers.
	handled  []string
	attempts []int
}

func upgrade(t *testing.T, name, source string) *upgraded {
	p, err := plan.Parse("v1", "v1.yaml", fmt.Appendf(nil, "consumers: {%s: {handler: ./c, %s}}", name, source))
	require.NoError(t, err)
	stage, _ := restore(t, v1, p)
	u := &upgraded{t: t}
	var mu sync.Mutex
	u.Consumer, err = stage.Add(p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
		mu.Lock()
		defer mu.Unlock()
		u.handled, u.attempts = append(u.handled, m.ID), append(u.attempts, m.Attempt)
		return nil
	})))
	require.NoError(t, err)
	return u
}

// enqueue puts a stored envelope on the retry queue, and returns its SQS ID.
func (u *upgraded) enqueue(envelope string) string {
	m := message.Message{Body: envelope, Attributes: message.Attributes{{Name: "siding", Value: "envelope"}}}
	if u.Settings.Queues.Retry.FIFO {
		m.Key = fmt.Sprintf("%x", sha256.Sum256([]byte(binaryKey))) // the first release's group for the samples' key
	}
	id, err := u.Send(u.Settings.Queues.Retry, m)
	require.NoError(u.t, err)
	return id
}

func (u *upgraded) publish(m message.Message) string {
	id, err := u.Publish(m)
	require.NoError(u.t, err)
	return id
}

// drain checks that everything finishes with no letter.
func (u *upgraded) drain() {
	require.NoError(u.t, u.Drain(u.t.Context()))
	assert.Zero(u.t, u.Backlog())
	for _, q := range u.Queues() {
		left, _ := u.SQS.Contents(q.Name)
		assert.Empty(u.t, left, q.Name)
	}
	letters, err := u.Letters()
	require.NoError(u.t, err)
	assert.Len(u.t, letters, 5, "those of the samples")
}

func TestALockedKafkaKeyDrainsInOrder(t *testing.T) {
	u := upgrade(t, "kafka", fmt.Sprintf(kafka, 1))
	later := u.publish(message.Message{Key: binaryKey, Body: "later"})
	m := lines(t, v1, "retry-queue.jsonl")
	u.enqueue(m[0])
	u.enqueue(m[1])
	// The later record is delivered first, so only the stored hold can keep it back.
	_, err := u.BrokerPoller(u.Invoke).Step(t.Context())
	require.NoError(t, err)
	require.Empty(t, u.handled)
	u.drain()
	assert.Equal(t, []string{"dffca816-orders-0-0", "dffca816-orders-0-1", later}, u.handled)
	assert.Equal(t, []int{2, 1, 1}, u.attempts)
	assert.Empty(t, u.Rows(ledger.KeyLocksInfix))
}

func TestAStoredKeyLockIsReleasedByItsEnvelope(t *testing.T) {
	u := upgrade(t, "kafka", fmt.Sprintf(kafka, 1))
	u.enqueue(lines(t, v1, "retry-queue.jsonl")[1])
	u.drain()
	assert.Empty(t, u.Rows(ledger.KeyLocksInfix))
}

func TestMarkersThatWereLeftSetAreCleared(t *testing.T) {
	u := upgrade(t, "kafka", fmt.Sprintf(kafka, 3))
	var ids []string
	for range 3 { // one on each partition
		ids = append(ids, u.publish(message.Message{Body: "new"}))
	}
	u.drain()
	assert.ElementsMatch(t, ids, u.handled)
	for _, r := range u.Rows("kafka#markers") {
		assert.JSONEq(t, `{"version":1}`, r.Data)
	}
}

func TestOtherEnvelopesDrain(t *testing.T) {
	for i, c := range []struct{ name, source, id string }{
		{"rabbit", rabbit, "1-79573a43"}, {"notify", "", "sqs.d9877ece-6d36-4aac-9a6f-419ec627c76b.0"}, {"sqs", "", "big-1"},
	} {
		u := upgrade(t, c.name, c.source)
		u.enqueue(lines(t, v1, "retry-queue.jsonl")[2+i])
		u.drain()
		assert.Equal(t, []string{c.id}, u.handled)
	}
}

func TestMessagesWithDeliveryRowsDrain(t *testing.T) {
	for storedID, attempts := range map[string][]int{
		"d9877ece-6d36-4aac-9a6f-419ec627c76b": {2}, // failed once
		"9f445367-ee0c-4f56-93e5-9bdef423e884": nil, // handled, but not acknowledged
		"running":                              {2}, // crashed while it ran alone
	} {
		u := upgrade(t, "sqs", "")
		r := u.Rows("sqs#delivery#" + storedID)[0]
		queue := u.Settings.Queues.Source
		if storedID == "running" { // a suspect runs from the retry queue
			queue, r.Partition = u.Settings.Queues.Retry, "sqs#delivery#"+u.enqueue(lines(t, v1, "retry-queue.jsonl")[4])
		} else {
			r.Partition = "sqs#delivery#" + u.publish(message.Message{Body: "a"})
		}
		require.NoError(t, u.Deps.Table.Put(t.Context(), []ledger.Row{r}))
		// Receive it as often as the row says that the first release did.
		var stored ledger.Delivery
		require.NoError(t, json.Unmarshal([]byte(r.Data), &stored))
		for range stored.Receives {
			out, err := u.Deps.SQS.API.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue.URL, VisibilityTimeout: 60})
			require.NoError(t, err)
			require.Len(t, out.Messages, 1)
			u.Advance(time.Minute)
		}
		u.drain()
		assert.Equal(t, attempts, u.attempts, storedID)
	}
}

func TestAStatusRowStaysUnderItsKey(t *testing.T) {
	const id = "d9877ece-6d36-4aac-9a6f-419ec627c76b"
	stage, _ := restore(t, v1, &plan.Plan{})
	l, ctx := ledger.Ledger{Table: stage.Deps.Table, Consumer: "sqs"}, t.Context()
	all, err := l.AllRecords(ctx)
	require.NoError(t, err)
	named, err := l.Records(ctx, map[string]ledger.Failure{id: {}})
	require.NoError(t, err)
	require.Equal(t, all, named)
	status, _ := all[id].StatusOf(ledger.Failure{}, time.Now())
	assert.Equal(t, ledger.StatusResolved, status)
	outcomes, err := l.Outcomes(ctx, map[string]int{id: 1})
	require.NoError(t, err)
	assert.Equal(t, ledger.Handled, outcomes[id].Ending)

	require.NoError(t, l.SaveRecord(ctx, id, new(all[id].With(ledger.Action{Kind: ledger.ActionDiscard}))))
	require.ErrorIs(t, l.SaveRecord(ctx, id, new(named[id].With(ledger.Action{Kind: ledger.ActionReplay}))), ledger.ErrConflict)
	rows := slices.DeleteFunc(stage.Rows("#status"), func(r ledger.Row) bool { return strings.Contains(r.Partition, "#changes#") })
	require.Len(t, rows, 1)
	assert.Equal(t, []any{"sqs#status", int64(2)}, []any{rows[0].Partition, rows[0].Serial})
}
