package consumer_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
)

const rabbit = "rabbitmq: {queue: q, broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', " +
	"secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}"

// onEverySource runs a test on each kind of source, with timeouts that take no real time.
func onEverySource(t *testing.T, test func(t *testing.T, source string)) {
	for name, source := range map[string]string{"sqs": "sqs: {}", "fifo": fifo, "kafka": kafka(""), "rabbitmq": rabbit} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, source) }) })
	}
}

// exiting returns a world whose runs take 10 ms, and whose worker exits during those that crash picks.
func exiting(t *testing.T, settings string, crash func(raw) bool) *world {
	return newWorld(t, settings, func(ctx context.Context, m raw) error {
		worker := memstack.ProcessOf(ctx)
		time.Sleep(5 * time.Millisecond)
		if crash(m) {
			worker.Exit()
		}
		time.Sleep(5 * time.Millisecond)
		if !worker.Alive() {
			return memstack.ErrCrashed
		}
		return nil
	})
}

// hundred returns ten messages for each of ten keys: A0, B0 and so on to J9.
func hundred() (bodies []string) {
	for i := range 100 {
		bodies = append(bodies, fmt.Sprintf("%c%d", 'A'+i%10, i/10))
	}
	return bodies
}

func TestWorkerCrashesAreTracedWithinTheInvocation(t *testing.T) {
	culprits := []string{"C3", "D3"}
	onEverySource(t, func(t *testing.T, source string) {
		w := exiting(t, source, func(m raw) bool { return slices.Contains(culprits, m.Raw) })
		start := w.Now()
		w.send(hundred()...)
		w.drain()

		var lettered []string
		for _, l := range w.letters() {
			lettered = append(lettered, l.Message.Body)
			assert.Equal(t, []any{letter.Crashed, 3}, []any{l.Reason, l.Attempts})
			assert.Contains(t, l.Error, "exit status 1")
			assert.WithinDuration(t, start, l.FailedAt, 5*time.Second)
		}
		assert.ElementsMatch(t, culprits, lettered)
		for _, body := range without(without(hundred(), "C3"), "D3") {
			runs := w.runsOf(body)
			require.LessOrEqual(t, len(runs), 2, body)
			assert.Equal(t, len(runs)-1, slices.IndexFunc(runs, func(r run) bool { return r.handled }), "%s is handled once, by its last run", body)
			assert.NotContains(t, w.attempts(body), 2)
			if body[0] != 'C' && body[0] != 'D' {
				assert.Equal(t, start, runs[len(runs)-1].at, "%s waited", body)
			}
		}
		if w.Settings.Queues.Retry.FIFO {
			for _, key := range "ABCDEFGHIJ" {
				assert.IsNonDecreasing(t, w.order(string(key)))
			}
		}
		assert.EqualValues(t, 98, w.metric("Handled"))
		assert.GreaterOrEqual(t, w.metric("Crashed"), 7.0)
	})
}

func TestACrashThatHappensOnceMakesNoLetter(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		var crashed atomic.Bool
		var hints []bool
		w := exiting(t, source+", retry: {attempts: 1}", func(m raw) bool {
			hints = append(hints, m.MayHaveRun)
			return !crashed.Swap(true)
		})
		w.send("A1")
		w.drain()
		w.requireHandled("A1")
		assert.Equal(t, []int{1, 1}, w.attempts("A1"))
		assert.Equal(t, []bool{false, true}, hints)
		assert.Empty(t, w.letters())
	})
}

func TestAHungHandlerIsStoppedWithNoFunctionError(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		var hung atomic.Pointer[memstack.Process]
		w := newWorld(t, source, func(ctx context.Context, m raw) error {
			switch m.Raw {
			case "A1":
				hung.Store(memstack.ProcessOf(ctx))
				<-memstack.ProcessOf(ctx).Ended()
				return errBoom
			case "A2":
				assert.True(t, source == "sqs: {}" || source == rabbit || !hung.Load().Alive(), "it ran beside the hung handler")
			}
			return nil
		})
		start := w.Now()
		w.send("A1", "A2", "B1")
		w.drain()
		assert.Equal(t, []int{1}, w.attempts("A2"))
		assert.Equal(t, []int{1}, w.attempts("B1"))
		l := w.onlyLetter()
		assert.Equal(t, []any{letter.Timeout, 3}, []any{l.Reason, l.Attempts})
		assert.WithinDuration(t, start, l.FailedAt, 5*time.Second, "a failed invocation would add a visibility timeout")
		assert.Zero(t, w.metric("Crashed"))
	})
}
