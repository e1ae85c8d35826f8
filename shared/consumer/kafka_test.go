package consumer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func kafka(more string) string {
	return "kafka: {topic: topic, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1, " + more + "}"
}

func inBothModes(t *testing.T, test func(t *testing.T, source string)) {
	t.Run("on demand", func(t *testing.T) { test(t, kafka("")) })
	t.Run("provisioned", func(t *testing.T) { test(t, kafka("provisioned: true")) })
}

// stepStream delivers one batch of the topic and returns the function's answer.
func (w *world) stepStream() (response []byte, err error) {
	w.t.Helper()
	delivered, _ := w.BrokerPoller(func(ctx context.Context, payload []byte) ([]byte, error) {
		response, err = w.Invoke(ctx, payload)
		return response, err
	}).Step(w.t.Context())
	require.Positive(w.t, delivered)
	return response, err
}

func (w *world) requireKafkaDrained() {
	w.t.Helper()
	require.Zero(w.t, w.Backlog())
	require.Empty(w.t, w.Rows(ledger.KeyLocksInfix))
}

func toRetry(c memstack.Call) bool {
	return c.Action == "SendMessageBatch" && strings.Contains(c.Queue, "-retry")
}

func TestThePartitionMovesOnAndTheKeyWaits(t *testing.T) {
	inBothModes(t, func(t *testing.T, source string) {
		w := newWorld(t, source, failing(errBoom, "A1"))
		w.send("A1", "B1", "A2")
		_, err := w.stepStream()
		require.NoError(t, err)
		w.send("A3", "B2")
		_, err = w.stepStream()
		require.NoError(t, err)
		assert.Zero(t, w.Backlog())
		assert.Equal(t, []string{"B1", "B2"}, w.order("B"))
		assert.Equal(t, []string{"A1"}, w.order("A"))

		w.drain()
		assert.Equal(t, []string{"A1", "A1", "A1", "A2", "A3"}, w.order("A"))
		assert.Equal(t, letter.Exhausted, w.onlyLetter().Reason)
		w.requireKafkaDrained()
	})
}

func TestAWarmHealthyKafkaBatchMakesOneReadOrNone(t *testing.T) {
	for more, want := range map[string]int{"": 1, "ordered: false": 0} {
		w := newWorld(t, kafka(more), failing(nil))
		w.send("A1")
		w.drain()
		before := len(w.Calls())
		w.send("A2", "B1", "C1")
		w.drain()
		assert.Len(t, w.Calls()[before:], want, more)
	}
}

func TestARecordWithNoKeyIsNotLocked(t *testing.T) {
	w := newWorld(t, kafka(""), failing(errBoom, "x"))
	w.sendMessage(message.Message{Body: "x"})
	w.sendMessage(message.Message{Body: "y"})
	_, err := w.stepStream()
	require.NoError(t, err)
	w.requireHandled("y")
	w.requireKafkaDrained()
}

func TestOnlyAProvisionedMappingWithNoOrderToKeepGetsAPartialResponse(t *testing.T) {
	for more, partial := range map[string]bool{"": false, "ordered: false": false, "provisioned: true": false, "provisioned: true, ordered: false": true} {
		w := newWorld(t, kafka(more), failing(errBoom, "A1"))
		w.outage(time.Minute, toRetry)
		w.send("B1", "A1")
		response, err := w.stepStream()
		if partial {
			require.NoError(t, err)
			assert.JSONEq(t, `{"batchItemFailures":[{"itemIdentifier":{"partition":"topic-0","offset":1}}]}`, string(response))
		} else {
			require.ErrorContains(t, err, "did not reach the retry queue", more)
		}
		w.drain()
		assert.Equal(t, "A1", w.onlyLetter().Message.Body)
		w.requireKafkaDrained()
	}
}

func TestNothingRunsWhileTheLockedKeysAreUnknown(t *testing.T) {
	w := newWorld(t, kafka(""), failing(nil))
	w.outage(time.Minute, func(c memstack.Call) bool { return c.Service == memstack.Ledger })
	w.send("A1")
	require.NoError(t, w.RunFor(t.Context(), 50*time.Second))
	assert.Empty(t, w.runs)
	w.drain()
	w.requireHandled("A1")
}

func TestARecordThatEndsTheProcessIsIsolated(t *testing.T) {
	inBothModes(t, func(t *testing.T, source string) {
		var w *world
		w = newWorld(t, source, func(_ context.Context, m raw) error {
			if m.Raw == "B1" {
				w.Crash()
			}
			return nil
		})
		w.send("Z1")
		w.drain() // a warm process sets no marker
		w.send("A1", "B1", "A2", "B2")
		w.drain()
		l := w.onlyLetter()
		assert.Equal(t, []any{"B1", letter.Crashed, 3}, []any{l.Message.Body, l.Reason, l.Attempts})
		w.requireHandled("A1", "A2", "B2")
		w.requireKafkaDrained()
	})
}

func TestARedrivenEnvelopeReleasesItsKey(t *testing.T) {
	w := newWorld(t, kafka(""), failing(errBoom, "A1"))
	w.send("A1")
	_, err := w.stepStream()
	require.NoError(t, err)
	broken := w.RetryPoller()
	broken.Invoke = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("cannot start") }
	require.NoError(t, w.Drain(t.Context(), broken, w.DLQPoller()))
	assert.Equal(t, letter.Redriven, w.onlyLetter().Reason)
	w.requireKafkaDrained()
}

func TestManyLockedKeysAreStillFound(t *testing.T) {
	w := newWorld(t, kafka("")+", retry: {brake: 0s}", func(_ context.Context, m raw) error {
		if strings.HasSuffix(m.Raw, "first") && m.Attempt == 1 {
			return errBoom
		}
		return nil
	})
	for _, nth := range []string{"first", "second"} {
		for key := range 60 {
			w.sendMessage(message.Message{Key: fmt.Sprint(key), Body: fmt.Sprint(key, " ", nth)})
		}
		_, err := w.stepStream()
		require.NoError(t, err)
	}
	w.drain()
	for key := range 60 {
		prefix := fmt.Sprint(key, " ")
		assert.Equal(t, []string{prefix + "first", prefix + "first", prefix + "second"}, w.order(prefix))
	}
	w.requireKafkaDrained()
}

func TestAScopeWithManyLocksIsListedOnceASecond(t *testing.T) {
	w := newWorld(t, kafka("")+", retry: {brake: 0s}", failing(errBoom, "bad"))
	listsAfterABatch := func(body string) int {
		for key := range 30 {
			w.sendMessage(message.Message{Key: fmt.Sprint(key), Body: body})
		}
		_, err := w.stepStream()
		require.NoError(t, err)
		return len(slices.DeleteFunc(w.Calls(), func(c memstack.Call) bool { return c.Action != "List" }))
	}
	require.Equal(t, 1, listsAfterABatch("bad"))
	require.Equal(t, 2, listsAfterABatch("behind"))
	assert.Equal(t, 2, listsAfterABatch("behind"))
	w.Advance(time.Second)
	assert.Equal(t, 3, listsAfterABatch("behind"))
	assert.Empty(t, w.order("behind"))
}

func TestATombstoneAndItsHeadersSurviveARetry(t *testing.T) {
	sent := message.Message{Key: "\xff", Tombstone: true, Attributes: message.Attributes{
		{Name: "h", Value: "\xe9"}, {Name: "h"}, {Name: "a", Value: "last"},
	}}
	w := newWorld(t, kafka(""), func(_ context.Context, m raw) error {
		assert.Equal(t, []any{true, sent.Key, sent.Attributes}, []any{m.Tombstone, m.Key, m.Attributes})
		return errBoom
	})
	id := w.sendMessage(sent)
	w.drain()
	got := w.onlyLetter().Message
	sent.ID, sent.Origin = id, got.Origin
	assert.Equal(t, sent, got)
}

func TestOnlyTheRecordThatCannotBeDecodedBecomesALetter(t *testing.T) {
	w := newWorld(t, kafka(""), failing(consumer.Permanent(errBoom)))
	record := func(offset int, value string) any {
		return map[string]any{"topic": "topic", "partition": 0, "offset": offset, "value": value}
	}
	payload, err := json.Marshal(map[string]any{
		"eventSource": "aws:kafka", "records": map[string]any{"topic-0": []any{record(0, "not base64!"), record(1, "b2s=")}},
	})
	require.NoError(t, err)
	_, err = w.Invoke(t.Context(), payload)
	require.NoError(t, err)
	w.drain()
	w.requireHandled("ok")
	l := w.onlyLetter()
	assert.Equal(t, []any{letter.Malformed, "not base64!"}, []any{l.Reason, l.Message.Body})
}

func TestARedeployLosesNoRetryAndNoKeyLock(t *testing.T) {
	w := newWorld(t, kafka(""), func(_ context.Context, m raw) error {
		if m.Raw == "A1" && m.Attempt < 3 {
			return errBoom
		}
		return nil
	})
	for _, body := range []string{"A1", "A2", "A3"} {
		w.send(body)
		require.NoError(t, w.RunFor(t.Context(), time.Second))
		w.Crash() // between invocations, which is all that a deploy does
	}
	w.drain()
	assert.Equal(t, []string{"A1", "A1", "A1", "A2", "A3"}, w.order("A"))
	assert.Empty(t, w.letters())
	w.requireKafkaDrained()
}
