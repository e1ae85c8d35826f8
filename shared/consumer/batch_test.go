package consumer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/letter"
)

// newBatchWorld is newWorld for a batch handler, whose calls handle all of their messages or none.
func newBatchWorld(t *testing.T, settings string, handle consumer.BatchHandler[[]byte]) *world {
	t.Helper()
	w := newWorld(t, settings, nil)
	var err error
	w.Options.BatchHandler, err = consumer.BatchHandler[[]byte](func(ctx context.Context, batch []raw) error {
		note := func(handled bool) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, m := range batch {
				w.runs = append(w.runs, run{body: m.Raw, attempt: m.Attempt, handled: handled})
			}
		}
		note(false)
		err := handle(ctx, batch)
		if err == nil {
			note(true)
		}
		return err
	}).ForEngine(adapt.Options{})
	require.NoError(t, err)
	return w
}

func has(batch []raw, prefix string) bool {
	return slices.ContainsFunc(batch, func(m raw) bool { return strings.HasPrefix(m.Raw, prefix) })
}

func TestARowThatStopsItsCallCostsTheOthersNoAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		stop   func(context.Context)
		reason letter.Reason
	}{
		"a timeout":      {func(ctx context.Context) { <-ctx.Done() }, letter.Timeout},
		"a hang":         {func(ctx context.Context) { <-memstack.ProcessOf(ctx).Ended() }, letter.Timeout},
		"a crash":        {func(ctx context.Context) { memstack.ProcessOf(ctx).Exit() }, letter.Crashed},
		"a lost sandbox": {func(ctx context.Context) { memstack.ProcessOf(ctx).Kill() }, letter.Crashed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// An invocation has time for two timeouts, so the splitting must go on in the next.
				w := newBatchWorld(t, "batch_size: 50, timeout: 5s, function_timeout: 12s", func(ctx context.Context, batch []raw) error {
					if !has(batch, "bad") {
						return nil
					}
					c.stop(ctx)
					return errBoom
				})
				healthy := numbered("m", 49)
				w.send(slices.Insert(slices.Clone(healthy), 20, "bad")...)
				w.drain()

				assert.Equal(t, "bad", w.onlyLetter().Message.Body)
				assert.Equal(t, c.reason, w.onlyLetter().Reason)
				w.requireHandled(healthy...)
				for _, body := range healthy {
					assert.Equal(t, 1, slices.Max(w.attempts(body)), body)
				}
			})
		})
	}
}

func TestRowsThatOnlyRanOutOfTimeAreNotCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newBatchWorld(t, "retry: {attempts: 1}", func(ctx context.Context, batch []raw) error {
			var errs []error
			for _, m := range batch {
				if m.Raw == "m3" {
					<-ctx.Done()
				}
				if ctx.Err() != nil {
					errs = append(errs, m.Fail(ctx.Err()))
				}
			}
			return errors.Join(errs...)
		})
		w.send(ten()...)
		w.drain()

		assert.Equal(t, "m3", w.onlyLetter().Message.Body)
	})
}

// Each of them costs the other suspects in its batch of the retry queue a receive.
func TestManyRowsThatEndTheSandboxDoNotGetOthersRedriven(t *testing.T) {
	w := newBatchWorld(t, "batch_size: 60, retry: {attempts: 1, max_outage: 0s}", func(ctx context.Context, batch []raw) error {
		if has(batch, "m") {
			memstack.ProcessOf(ctx).Kill()
			return errBoom
		}
		return nil
	})
	w.send(append(numbered("m", 59), "healthy")...)
	w.drain()

	w.requireHandled("healthy")
	for _, l := range w.letters() {
		assert.Equal(t, letter.Crashed, l.Reason, l.Message.Body)
	}
}

func TestABatchHandlerFreesAShortGroupBeforeALongOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, callsBeforeDelete := 0, 0
		w := newBatchWorld(t, fifo, func(context.Context, []raw) error {
			calls++
			time.Sleep(time.Second)
			return nil
		})
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			if c.Action == "DeleteMessageBatch" && callsBeforeDelete == 0 {
				callsBeforeDelete = calls
			}
			return fakesqs.Fault{}
		}
		w.send("a1", "b1", "b2", "b3", "b4")
		w.drain()

		assert.Equal(t, 1, callsBeforeDelete)
	})
}

func TestARealCrashOfABatchHandlerIsTracedToItsMessage(t *testing.T) {
	t.Parallel()
	f := startFunction(t, time.Minute, inBatches+"=1")
	require.JSONEq(t, noFailures, string(f.Invoke(t, batchOf("m1", "m2", "billing", "m3", "m4"))))

	require.Len(t, f.letters, 1)
	assert.Equal(t, letter.Crashed, f.letters["billing"].Reason)
	assert.Contains(t, f.letters["billing"].Cause, "panicInBilling")
	assert.Contains(t, f.log(t), "run of m4")
	assert.NotContains(t, f.log(t), secret)
}

// invoice points into itself once it is decoded, as a type with an inline buffer or a link to its parent does.
type invoice struct {
	lines  []byte
	inline [8]byte
}

func (v *invoice) UnmarshalText(text []byte) error {
	v.lines = append(v.inline[:0], text...)
	return nil
}

func TestABodyThatPointsIntoItselfKeepsItsContentWhenAnotherIsLeftOut(t *testing.T) {
	var got []string
	consumertest.NewBatch(t, func(_ context.Context, batch []consumer.Message[invoice]) error {
		for _, m := range batch {
			got = append(got, m.Raw+string(m.Body.lines))
		}
		return nil
	}).Run(consumertest.Message{Body: "malformed"}, consumertest.Message{Body: `"a"`}, consumertest.Message{Body: `"b"`})
	assert.ElementsMatch(t, []string{`"a"a`, `"b"b`}, got)
}
