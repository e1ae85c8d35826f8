package consumer_test

import (
	"context"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestHealthyBatchMakesNoAWSCall(t *testing.T) {
	for _, settings := range []string{"", fifo} {
		w := newWorld(t, settings, failing(nil))
		w.send(ten()...)
		assert.Empty(t, w.step())
		w.requireHandled(ten()...)
		assert.Empty(t, w.Calls())
		assert.InDelta(t, 10, w.metric("Handled"), 0)
	}
}

func TestFailingMessageIsRetriedThenArchivedWithItsCause(t *testing.T) {
	w := newWorld(t, "", failing(fmt.Errorf("load order 8812: %w", &fs.PathError{Op: "open", Path: "x", Err: errBoom}), "bad"))
	ids := w.send("bad", "good")
	w.drain()

	assert.Equal(t, []int{1, 2, 3}, w.attempts("bad"))
	assert.Equal(t, []time.Duration{time.Second, 2 * time.Second}, w.waits("bad"))
	assert.Equal(t, []int{1}, w.attempts("good"))
	l := w.onlyLetter()
	assert.Equal(t, ids[0], l.ID)
	assert.Equal(t, letter.Exhausted, l.Reason)
	assert.Equal(t, "load order 8812: open x: boom", l.Error)
	assert.Equal(t, "load order *: open x: boom", l.Cause)
	assert.Equal(t, "*fs.PathError", l.ErrorType)
	assert.Equal(t, 3, l.Attempts)
	require.Len(t, l.History, 3)
	assert.Equal(t, l.Error, l.History[0].Error)
	assert.Equal(t, w.Settings.Queues.Source.ARN, l.Message.Origin.ARN)
	assert.InDelta(t, 1, w.metric("DeadLettered"), 0)
	assert.InDelta(t, 1, w.metric("Archived"), 0)
}

func TestPermanentErrorWrappedTwiceRunsOnce(t *testing.T) {
	w := newWorld(t, "", failing(fmt.Errorf("a: %w", fmt.Errorf("b: %w", consumer.Permanent(errBoom))), "bad"))
	w.send("bad")
	w.drain()
	assert.Equal(t, []int{1}, w.attempts("bad"))
	assert.Equal(t, letter.Rejected, w.onlyLetter().Reason)
	assert.Equal(t, "a: b: boom", w.onlyLetter().Error)
}

func TestOutcomeWithNilErrorIsNeverSuccess(t *testing.T) {
	for _, err := range []error{consumer.Permanent(nil), consumer.RetryAfter(time.Second, nil), consumer.Unavailable(nil)} {
		w := newWorld(t, "", failing(err, "bad"))
		w.send("bad")
		w.drain()
		assert.Contains(t, w.onlyLetter().Error, "no error given")
	}
}

func TestWholeBatchFailingIsAPartialResponse(t *testing.T) {
	w := newWorld(t, "", failing(errBoom, ten()...))
	ids := w.send(ten()...)
	assert.ElementsMatch(t, ids, w.step())
}

func TestBackoffKinds(t *testing.T) {
	for settings, want := range map[string][]time.Duration{
		"attempts: 3, backoff: {fixed: 7s}":         {7 * time.Second, 7 * time.Second},
		"attempts: 5, backoff: {levels: 1s 10m 2h}": {time.Second, 10 * time.Minute, 2 * time.Hour, 2 * time.Hour},
		// SQS counts its 12 hours from the receive, and refuses this in one step.
		"attempts: 2, backoff: {fixed: 12h}": {12 * time.Hour},
	} {
		for _, source := range []string{"sqs: {}", fifo} {
			t.Run(source+" "+settings, func(t *testing.T) {
				var w *world
				w = newWorld(t, source+", batch_size: 1, retry: {"+settings+"}", func(context.Context, raw) error {
					w.Advance(3 * time.Second)
					return errBoom
				})
				w.send("bad")
				w.drain()
				var waits []time.Duration
				for _, wait := range w.waits("bad") {
					waits = append(waits, wait-3*time.Second)
				}
				assert.Equal(t, want, waits)
				assert.Equal(t, len(want)+1, w.onlyLetter().Attempts)
				assert.Zero(t, w.metric("HandOffFailed"))
			})
		}
	}
}

func TestLongWaitIsNotHeldOnTheSourceQueue(t *testing.T) {
	w := newWorld(t, "", failing(consumer.RetryAfter(time.Hour, errBoom), "bad"))
	w.send("bad")
	assert.Empty(t, w.step())
	w.drain()
	assert.Equal(t, []time.Duration{time.Hour, time.Hour}, w.waits("bad"))
	assert.Equal(t, letter.Exhausted, w.onlyLetter().Reason)
}

func TestWaitPastRetentionIsALetterAndNotALoss(t *testing.T) {
	for _, settings := range []string{"", fifo} {
		w := newWorld(t, settings, failing(consumer.RetryAfter(1<<63-1, errBoom), "bad"))
		w.send("bad")
		w.drain()
		assert.Equal(t, 1, w.onlyLetter().Attempts)
	}
}

func TestOutageLongerThanTheScheduleSpendsNoAttempt(t *testing.T) {
	for _, settings := range []string{"", fifo} {
		var w *world
		var recovers time.Time
		w = newWorld(t, settings, func(context.Context, raw) error {
			if w.Now().Before(recovers) {
				return consumer.Unavailable(errBoom)
			}
			return nil
		})
		recovers = w.Now().Add(3 * time.Hour)
		w.send(ten()...)
		w.drain()

		assert.Empty(t, w.letters())
		w.requireHandled(ten()...)
		assert.NotContains(t, w.attempts("m1"), 2)
		assert.Less(t, len(w.runs), 300, "the runs grow further apart")
		assert.Positive(t, w.metric("OutageSeconds"))
	}
}

func TestThrottlesSpendNoAttempt(t *testing.T) {
	for _, settings := range []string{"", fifo} {
		w := newWorld(t, settings, failing(nil))
		w.send(ten()...)
		require.NoError(t, w.RunFor(t.Context(), time.Hour, w.throttled()))
		w.drain()
		for _, body := range ten() {
			assert.Equal(t, []int{1}, w.attempts(body))
		}
		assert.Empty(t, w.letters())
	}
}

func TestDiscardIsCountedAndSparesRejectedMessages(t *testing.T) {
	w := newWorld(t, "retry: {on_exhausted: discard}", func(_ context.Context, m raw) error {
		if m.Raw == "rejected" {
			return consumer.Permanent(errBoom)
		}
		return errBoom
	})
	w.send("bad", "rejected")
	w.drain()
	assert.Len(t, w.attempts("bad"), 3)
	assert.Equal(t, "rejected", w.onlyLetter().Message.Body)
	assert.InDelta(t, 1, w.metric("Discarded"), 0)
}

func TestRequeueStartsOverUntilMaxAge(t *testing.T) {
	w := newWorld(t, "retry: {on_exhausted: requeue, max_age: 12h}", failing(errBoom, "bad"))
	start := w.Now()
	ids := w.send("bad")
	w.drain()

	attempts := w.attempts("bad")
	assert.Equal(t, []int{1, 2, 3, 1, 2, 3}, attempts[:6])
	assert.Less(t, len(attempts), 300, "rounds must slow down")
	l := w.onlyLetter()
	assert.Equal(t, ids[0], l.ID)
	assert.Equal(t, "bad", l.Message.Body, "envelopes must not nest")
	assert.Equal(t, letter.Exhausted, l.Reason)
	assert.Equal(t, len(attempts), l.Attempts)
	assert.Len(t, l.History, 20)
	assert.WithinRange(t, l.FailedAt, start.Add(12*time.Hour), start.Add(12*time.Hour+16*time.Minute))
}

func TestLedgerOutageLosesAndReordersNothing(t *testing.T) {
	for _, failed := range []string{"Get", "Put", ""} {
		for _, settings := range []string{"", fifo} {
			w := newWorld(t, settings, failing(errBoom, "A1"))
			w.outage(time.Hour, func(c memstack.Call) bool {
				return c.Service == memstack.Ledger && (failed == "" || c.Action == failed)
			})
			w.send("A1", "A2", "B1")
			w.step()
			w.requireHandled("B1")
			w.drain()
			w.requireHandled("A2")
			assert.Equal(t, "A1", w.onlyLetter().Message.Body)
			if settings == fifo {
				assert.IsNonDecreasing(t, w.order("A"))
			}
		}
	}
}
