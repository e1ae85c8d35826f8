package consumer_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
)

// hanging ignores its context on the given body, until the test ends.
func hanging(t *testing.T, body string) consumer.Handler[[]byte] {
	return func(_ context.Context, m raw) error {
		if m.Raw == body {
			<-t.Context().Done()
		}
		return nil
	}
}

// crashing returns a world whose process ends on the given bodies.
func crashing(t *testing.T, settings string, bodies ...string) (w *world) {
	fails := failing(errBoom, bodies...)
	w = newWorld(t, settings, func(ctx context.Context, m raw) error {
		err := fails(ctx, m)
		if err != nil {
			w.Crash()
		}
		return err
	})
	return w
}

func TestOnlyTheHungMessageIsCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "", hanging(t, "m8"))
		ids := w.send(ten()...)
		began := time.Now()
		assert.Equal(t, ids[7:8], w.step())
		assert.Less(t, time.Since(began), planWith(t, "").Consumers[0].Function.Timeout)

		w.drain()
		for _, body := range without(ten(), "m8") {
			assert.Equal(t, []int{1}, w.attempts(body))
		}
		l := w.onlyLetter()
		assert.Equal(t, letter.Timeout, l.Reason)
		assert.Equal(t, 3, l.Attempts)
		assert.Contains(t, l.Stack, "hanging")
	})
}

func TestFollowerNeverRunsBesideAHungHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, fifo+", retry: {attempts: 1}", hanging(t, "A1"))
		w.RemoveSupervisor()
		w.send("A1", "A2", "B1")
		w.drain()
		w.requireHandled("A2", "B1")
		assert.Equal(t, []string{"A1", "A1", "A2"}, w.order("A"))
		assert.Equal(t, letter.Timeout, w.onlyLetter().Reason)
		// A1 had no attempt left, yet A2 waited until that process was sure to be gone.
		assert.GreaterOrEqual(t, w.runsOf("A2")[0].at.Sub(w.runsOf("A1")[1].at), w.Settings.Handling.Reserve)
	})
}

func TestNeighboursStuckOnAHungHandlersLockAreNotDeadLettered(t *testing.T) {
	for _, settings := range []string{"retry: {attempts: 1}", "retry: {backoff: {fixed: 30s}}", fifo + ", retry: {attempts: 1}", "concurrency: 1"} {
		synctest.Test(t, func(t *testing.T) {
			var w *world
			var lockedIn atomic.Int64 // the process in which the lock is held
			w = newWorld(t, settings, func(_ context.Context, m raw) error {
				if m.Raw == "hang" {
					lockedIn.Store(w.Process())
				} else {
					time.Sleep(time.Millisecond)
				}
				if lockedIn.Load() == w.Process() {
					<-t.Context().Done()
				}
				return nil
			})
			w.send("hang", "a", "b", "c")
			w.drain()
			w.requireHandled("a", "b", "c")
			assert.Equal(t, "hang", w.onlyLetter().Message.Body)
			if settings == "concurrency: 1" {
				assert.Len(t, w.runsOf("a"), 1, "nothing may start beside an abandoned handler")
			}
		})
	}
}

func TestUnrecordedEndIsNotACrash(t *testing.T) {
	for _, source := range []string{"sqs: {}", fifo} {
		var w *world
		w = newWorld(t, source+", retry: {attempts: 1}", func(_ context.Context, m raw) error {
			if len(w.order("")) > 1 {
				return nil
			}
			w.outage(time.Millisecond, func(c memstack.Call) bool { return c.Action == "Put" })
			return consumer.Unavailable(errBoom)
		})
		w.send("A1", "A2")
		require.NoError(t, w.RunFor(t.Context(), time.Second, w.throttled())) // which makes them suspects
		w.drain()
		w.requireHandled("A1", "A2")
		assert.Empty(t, w.letters())
	}
}

func TestLetterIsWrittenAfterTheContextEnds(t *testing.T) {
	t.Run("at the timeout", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, "", func(ctx context.Context, _ raw) error {
				<-ctx.Done()
				return ctx.Err()
			})
			w.send("slow")
			w.drain()
			assert.Equal(t, letter.Timeout, w.onlyLetter().Reason)
			assert.Empty(t, w.onlyLetter().Stack, "it returned, so it was not abandoned")
		})
	})
	t.Run("with the invocation's", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(t, "retry: {attempts: 1}", func(context.Context, raw) error {
			cancel()
			return errBoom
		})
		w.send("bad")
		p := w.SourcePoller()
		p.Invoke = func(_ context.Context, payload []byte) ([]byte, error) { return w.Invoke(ctx, payload) }
		require.NoError(t, w.Drain(t.Context(), p, w.DLQPoller()))
		assert.Equal(t, "boom", w.onlyLetter().Error)
		assert.Zero(t, w.metric("HandOffFailed"))
	})
}

func TestMessageStartsOnlyIfItsWholeTimeoutFits(t *testing.T) {
	for _, source := range []string{"sqs: {}", fifo} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, source+", concurrency: 1, timeout: 25s, function_timeout: 60s", func(ctx context.Context, _ raw) error {
				deadline, _ := ctx.Deadline()
				assert.Equal(t, 25*time.Second, time.Until(deadline))
				time.Sleep(20 * time.Second)
				return nil
			})
			w.send(ten()...)
			assert.Len(t, w.step(), 8)
			w.drain()
			for _, body := range ten() {
				assert.Equal(t, []int{1}, w.attempts(body))
			}
			assert.Empty(t, w.letters())
		})
	}
}

func TestConcurrencyIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		w := newWorld(t, "concurrency: 5", func(context.Context, raw) error {
			assert.LessOrEqual(t, running.Add(1), int32(5))
			time.Sleep(time.Second)
			running.Add(-1)
			return nil
		})
		w.send(ten()...)
		began := time.Now()
		w.step()
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestPanicsAreRecoveredWithTheStack(t *testing.T) {
	for text, misbehave := range map[string]func() error{
		"panic: oh no":            func() error { panic("oh no") },
		"runtime.Goexit":          func() error { runtime.Goexit(); return nil },
		"nil pointer dereference": func() error { return (*nilError)(nil) },
	} {
		w := newWorld(t, "", func(_ context.Context, m raw) error {
			if m.Raw == "bad" {
				return misbehave()
			}
			return nil
		})
		w.send("bad", "good")
		w.drain()
		assert.Equal(t, []int{1}, w.attempts("good"))
		l := w.onlyLetter()
		assert.Equal(t, letter.Exhausted, l.Reason)
		assert.Contains(t, l.Error, text)
		assert.Contains(t, l.Stack, "isolation_test.go")
	}
}

func TestCrashIsPinnedOnTheCulprit(t *testing.T) {
	for _, settings := range []string{"", "batch_size: 1", "retry: {attempts: 1}", fifo, fifo + ", retry: {attempts: 1}"} {
		t.Run(settings, func(t *testing.T) {
			w := crashing(t, settings, "m4")
			w.send(ten()...)
			w.drain()
			w.requireHandled(without(ten(), "m4")...)
			for _, body := range without(ten(), "m4") {
				assert.NotContains(t, w.attempts(body), 2)
			}
			l := w.onlyLetter()
			assert.Equal(t, "m4", l.Message.Body)
			assert.Equal(t, letter.Crashed, l.Reason)
			assert.Equal(t, w.Settings.Handling.Retry.Attempts, l.Attempts)
		})
	}
}

func TestKnownCrasherHoldsUpNoOtherGroup(t *testing.T) {
	settings := fifo + ", concurrency: 1, retry: {attempts: 10, backoff: {fixed: 1s}}"
	w := crashing(t, settings, "A1", "C1")
	start := w.Now()
	w.send("A1", "A2", "B1", "C1", "D1")
	w.drain()
	assert.Len(t, w.letters(), 2)
	assert.IsNonDecreasing(t, w.order("A"))
	// One visibility timeout for the batch, and one to find each culprit.
	visibility := planWith(t, settings).Consumers[0].SQS.Queue.Visibility
	for _, body := range []string{"B1", "D1"} {
		require.Len(t, w.runsOf(body), 1)
		assert.LessOrEqual(t, w.runsOf(body)[0].at.Sub(start), 3*visibility)
	}
}

func TestLostAcknowledgementIsNotACrash(t *testing.T) {
	w := newWorld(t, fifo+", retry: {attempts: 1}", failing(nil))
	w.send("A1")
	w.Fault = func(c memstack.Call) fakesqs.Fault { return fakesqs.Fault{Fail: c.Action == "DeleteMessageBatch"} }
	p := w.SourcePoller()
	p.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
		_, err := w.Invoke(ctx, payload)
		require.NoError(t, err)
		return nil, errBoom
	}
	require.NoError(t, w.RunFor(t.Context(), 30*time.Minute, p))
	w.drain()
	assert.Greater(t, len(w.attempts("A1")), 3)
	assert.Empty(t, w.letters())
}

func TestAFreshFollowerDoesNotCrashInASuspectsName(t *testing.T) {
	var w *world
	w = newWorld(t, fifo+", retry: {attempts: 1}", func(_ context.Context, m raw) error {
		if m.Raw == "A2" {
			w.Crash()
		}
		return nil
	})
	w.send("A1")
	_, _ = w.throttled().Step(t.Context())
	w.send("A2")
	w.drain()
	assert.Equal(t, "A2", w.onlyLetter().Message.Body)
	assert.Equal(t, []int{1}, w.attempts("A1"))
}
