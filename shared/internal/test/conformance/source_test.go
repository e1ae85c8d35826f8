// Package conformance_test holds the suites that every implementation must pass:
// one for the kinds of event source, and one for ledger.Table.
package conformance_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/test/asitem"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// source is one way to configure a consumer's source.
type source struct {
	name string
	kind message.Source
	// stage is the source's part of a consumer in a stage file.
	stage string
	// ordered is set if messages that share a key run in order.
	ordered bool
	// binary is set if a body may hold any bytes, and not only text.
	binary bool
	// plain is set if a message has no attributes.
	plain bool
	// healthyCalls are the AWS calls that a warm process makes for a healthy batch.
	healthyCalls []string
}

const topic = "topic: orders, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1"

// sources needs at least one entry for each of registry.Kinds.
var sources = []source{
	{name: "sqs", kind: message.SQS},
	{name: "sqs fifo", kind: message.SQS, stage: "sqs: {fifo: true}", ordered: true},
	{name: "kafka", kind: message.Kafka, stage: "kafka: {" + topic + "}", ordered: true, binary: true, healthyCalls: []string{"ledger List"}},
	{name: "kafka provisioned", kind: message.Kafka, stage: "kafka: {provisioned: true, " + topic + "}", ordered: true, binary: true, healthyCalls: []string{"ledger List"}},
	{name: "kafka unordered", kind: message.Kafka, stage: "kafka: {ordered: false, " + topic + "}", binary: true},
	{name: "rabbitmq", kind: message.RabbitMQ, binary: true, stage: "rabbitmq: {queue: q, " +
		"broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}"},
	{name: "kinesis", kind: message.Kinesis, stage: "kinesis: {shards: 1}", ordered: true, binary: true, plain: true, healthyCalls: []string{"ledger List"}},
	{name: "kinesis unordered", kind: message.Kinesis, stage: "kinesis: {shards: 1, ordered: false}", binary: true, plain: true},
	{name: "dynamodb", kind: message.DynamoDB, ordered: true, binary: true, plain: true, healthyCalls: []string{"ledger List"},
		stage: "dynamodb: {stream: 'arn:aws:dynamodb:us-east-1:111122223333:table/orders/stream/2026-12-01T00:00:00.000'}"},
}

var errFailed = errors.New("the handler failed")

func TestEveryKindOfSourceIsInTheSuite(t *testing.T) {
	for _, kind := range registry.Kinds {
		assert.True(t, slices.ContainsFunc(sources, func(s source) bool { return s.kind == kind.Name() }), "add %s to sources", kind.Name())
	}
}

func TestSources(t *testing.T) {
	for _, s := range sources {
		t.Run(s.name, func(t *testing.T) {
			t.Run("healthy batch", s.testHealthyBatch)
			t.Run("one bad message", s.testOneBadMessage)
			t.Run("faithful", s.testFaithful)
			t.Run("failed hand-off", s.testFailedHandOff)
			t.Run("replay", s.testReplay)
			if s.ordered {
				t.Run("order", s.testOrder)
			}
		})
	}
}

func (s source) testHealthyBatch(t *testing.T) {
	f := s.start(t, func(raw) error { return nil })
	f.send("warm")
	f.drain()
	before := len(f.Calls())
	f.send("a", "b", "c")
	f.drain()

	var calls []string
	for _, call := range f.Calls()[before:] {
		calls = append(calls, call.Service+" "+call.Action)
	}
	assert.Equal(t, s.healthyCalls, calls)
	assert.ElementsMatch(t, []string{"warm", "a", "b", "c"}, f.started())
	assert.Empty(t, f.letters())
}

// testOneBadMessage checks that each way to fail costs only the message that failed.
func (s source) testOneBadMessage(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func(*fixture) error
		reason   letter.Reason
		attempts int
	}{
		"error":     {func(*fixture) error { return errFailed }, letter.Exhausted, 3},
		"permanent": {func(*fixture) error { return consumer.Permanent(errFailed) }, letter.Rejected, 1},
		"panic":     {func(*fixture) error { panic("the handler panicked") }, letter.Exhausted, 3},
		"crash":     {func(f *fixture) error { f.Crash(); return errFailed }, letter.Crashed, 3},
	} {
		t.Run(name, func(t *testing.T) {
			var f *fixture
			f = s.start(t, func(m raw) error {
				if m.Raw == "bad" {
					return c.fail(f)
				}
				return nil
			})
			ids := f.send("a", "bad", "c")
			f.drain()

			l := f.onlyLetter()
			assert.Equal(t, ids[1], l.ID)
			assert.Equal(t, c.reason, l.Reason)
			assert.Equal(t, c.attempts, l.Attempts)
			attempts := f.attempts("bad")
			if c.reason == letter.Crashed {
				attempts = slices.Compact(attempts) // a crash among neighbours spends no attempt
			}
			assert.Equal(t, []int{1, 2, 3}[:c.attempts], attempts)
			for _, body := range []string{"a", "c"} {
				assert.Equal(t, []int{1}, slices.Compact(f.attempts(body)), body)
				if c.reason != letter.Crashed {
					assert.Len(t, f.attempts(body), 1, body)
				}
			}
		})
	}
}

// testFaithful follows awkward content through retries, the archive and an exported event.
func (s source) testFaithful(t *testing.T) {
	sent := message.Message{
		Body:       "\ufeff {\"a\": \"<é\\u0000\u2028>\"}\r\n",
		Attributes: message.Attributes{{Name: "a", Value: "é \"<&>\""}, {Name: "b", Type: "Binary", Value: "\xff\x00\x80"}},
	}
	if s.binary {
		sent.Body += "\xff\x00\xc3"
	}
	if s.ordered {
		sent.Key = "key"
	}
	if s.plain {
		sent.Attributes = nil
	}
	check := func(body, key string, attributes message.Attributes) {
		t.Helper()
		assert.Equal(t, sent.Body, body)
		assert.Equal(t, sent.Key, key)
		assert.Len(t, attributes, len(sent.Attributes))
		for _, a := range sent.Attributes {
			value, _ := attributes.Get(a.Name)
			assert.Equal(t, a.Value, value, a.Name)
		}
	}
	f := s.start(t, func(raw) error { return errFailed })
	id, err := f.publish(sent)
	require.NoError(t, err)
	f.drain()

	require.Len(t, f.runs, 3)
	for _, m := range f.runs {
		assert.Equal(t, id, m.ID)
		check(m.Raw, m.Key, m.Attributes)
	}
	archived := f.onlyLetter().Message
	check(asitem.Body(archived.Body), archived.Key, archived.Attributes)
	assert.Equal(t, s.kind, archived.Origin.Source)

	kind, ok := registry.KindOf(s.kind)
	require.True(t, ok)
	event, err := kind.EventOf(archived)
	require.NoError(t, err)
	// The event is a first delivery, so SQS's receive count starts again.
	archived.Origin.SQS = message.SystemAttributes(strings.Replace(string(archived.Origin.SQS), `ReceiveCount":"3"`, `ReceiveCount":"1"`, 1))
	for _, other := range registry.Kinds {
		messages, err := other.Messages(event)
		if other.Name() != s.kind {
			assert.Error(t, err, "%s must not take another kind's event", other.Name())
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, []message.Message{archived}, messages)
	}
}

// testFailedHandOff checks that a message stays on its source until its next copy exists.
func (s source) testFailedHandOff(t *testing.T) {
	for name, failure := range map[string]error{"retry": errFailed, "dead letter": consumer.Permanent(errFailed)} {
		t.Run(name, func(t *testing.T) {
			f := s.start(t, func(raw) error { return failure })
			refused := 0
			f.Fault = func(call memstack.Call) fakesqs.Fault {
				if !strings.HasPrefix(call.Action, "SendMessage") {
					return fakesqs.Fault{}
				}
				refused++
				return fakesqs.Fault{Fail: true}
			}
			ids := f.send("bad")
			for range 100 {
				if refused > 0 {
					break
				}
				require.NoError(t, f.RunFor(t.Context(), 0))
				f.Advance(10 * time.Second)
			}
			require.Positive(t, refused)
			assert.Equal(t, 1, f.unacknowledged())
			assert.Empty(t, f.letters())

			f.Fault = nil
			f.drain()
			assert.Equal(t, ids[0], f.onlyLetter().ID)
		})
	}
}

// testReplay sends a letter back as a replay does: in an envelope, to the retry queue.
func (s source) testReplay(t *testing.T) {
	fixed := false
	f := s.start(t, func(raw) error {
		if fixed {
			return nil
		}
		return consumer.Permanent(errFailed)
	})
	replay := func(n int, m message.Message) {
		envelopes := []handoff.Envelope{{Replay: n, Born: f.Now(), Message: m}}
		require.NoError(t, f.Sender().SendEnvelopes(context.Background(), envelopes, f.Now())[0])
		f.drain()
	}
	f.send("bad")
	f.drain()
	first := f.onlyLetter()

	replay(1, first.Message)
	letters := f.letters()
	require.Len(t, letters, 2)
	assert.ElementsMatch(t, []int{0, 1}, []int{letters[0].Replay, letters[1].Replay})
	assert.Equal(t, letters[0].Message, letters[1].Message)

	fixed = true
	replay(2, first.Message)
	assert.Len(t, f.letters(), 2)
	require.Len(t, f.runs, 3)
	last := f.runs[2]
	assert.True(t, last.IsReplay)
	assert.Equal(t, []any{first.ID, "bad", 1, s.kind}, []any{last.ID, last.Raw, last.Attempt, last.Origin.Source})
}

func (s source) testOrder(t *testing.T) {
	f := s.start(t, func(m raw) error {
		if m.Raw == "A1" || m.Raw == "A2" && m.Attempt == 1 {
			return errFailed
		}
		return nil
	})
	f.send("A1", "B1", "A2", "B2")
	require.NoError(t, f.RunFor(t.Context(), 0))
	assert.ElementsMatch(t, []string{"A1", "B1", "B2"}, f.started(), "another key does not wait out the backoff")
	f.send("A3")
	f.drain()

	ofA := slices.DeleteFunc(f.started(), func(body string) bool { return body[0] != 'A' })
	assert.Equal(t, []string{"A1", "A1", "A1", "A2", "A2", "A3"}, ofA)
	assert.Equal(t, "A1", asitem.Body(f.onlyLetter().Message.Body))
}
