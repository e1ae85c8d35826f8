package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func numbered(key string, n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprint(key, i))
	}
	return bodies
}

func TestALongDiversionGoesOnWhereItStopped(t *testing.T) {
	for _, processes := range []int{1, 2} {
		w := newWorld(t, kafka("")+", retry: {attempts: 2}", failing(errBoom, "A0"))
		w.send(numbered("A", 50)...)
		sandboxes, sends := []*memstack.Sandbox{w.NewSandbox(), w.NewSandbox()}[:processes], 0
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			if toRetry(c) {
				sends++
			}
			return fakesqs.Fault{Fail: toRetry(c) && sends > 20} // all that an invocation has time for
		}
		turn := 0
		stream := w.BrokerPoller(func(ctx context.Context, payload []byte) ([]byte, error) {
			sends, turn = 0, turn+1
			return sandboxes[turn%processes].Invoke(ctx, payload)
		})
		require.NoError(t, w.RunFor(t.Context(), time.Minute, stream))
		require.Zero(t, w.Backlog())
		w.drain()
		w.requireHandled(numbered("A", 50)[1:]...)
		assert.LessOrEqual(t, len(w.runs), 51*processes)
		w.requireKafkaDrained()
	}
}

func TestAHotLockedKeyDoesNotDivertTheOthers(t *testing.T) {
	w := newWorld(t, kafka("")+", batch_size: 200", failing(errBoom, "A"))
	w.send("A")
	_, err := w.stepStream()
	require.NoError(t, err)
	w.send(append(numbered("A", 150), "B1")...)
	_, err = w.stepStream()
	require.NoError(t, err)
	w.requireHandled("B1")
	assert.Len(t, w.Rows(ledger.KeyLocksInfix), 1)
	w.drain()
	assert.Equal(t, numbered("A", 150), w.order("A")[3:])
	w.requireKafkaDrained()
}

func TestFollowersDoNotInheritTheirHeadsBackoff(t *testing.T) {
	for _, wait := range []time.Duration{7 * day, 13 * day} {
		w := newWorld(t, kafka(""), failing(consumer.RetryAfter(wait, errBoom), "A1"))
		w.send("A1", "A2")
		w.drain()
		w.requireHandled("A2")
		assert.Equal(t, "A1", w.onlyLetter().Message.Body)
	}
}

func TestNothingIsSentUntilItsKeyIsLocked(t *testing.T) {
	w := newWorld(t, kafka(""), failing(errBoom, "A1"))
	w.outage(time.Second, func(c memstack.Call) bool { return c.Action == "Advance" })
	w.send("A1")
	_, err := w.stepStream()
	require.Error(t, err)
	assert.False(t, slices.ContainsFunc(w.Calls(), toRetry))
}

// A second copy of an envelope may finish long after the first has released its key.
func TestAKeysTicketsRiseAcrossARelease(t *testing.T) {
	w := newWorld(t, kafka(""), failing(errBoom, "A1", "A2"))
	var tickets []int64
	for _, body := range []string{"A1", "A2"} {
		w.send(body)
		_, err := w.stepStream()
		require.NoError(t, err)
		tickets = append(tickets, w.Rows(ledger.KeyLocksInfix)[0].Serial)
		w.drain()
	}
	assert.Greater(t, tickets[1], tickets[0])
}

func TestAFailedReleaseIsTriedAgainWithNoSecondRun(t *testing.T) {
	for _, redriven := range []bool{false, true} {
		w := newWorld(t, kafka(""), func(_ context.Context, m raw) error {
			if m.Attempt == 1 {
				return errBoom
			}
			return nil
		})
		w.send("A1")
		_, err := w.stepStream()
		require.NoError(t, err)
		releases, retries, runs := 0, w.RetryPoller(), 2
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			if c.Action == "Release" {
				releases++
			}
			return fakesqs.Fault{Fail: c.Action == "Release" && releases == 1}
		}
		if redriven {
			retries.Invoke, runs = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("cannot start") }, 1
		}
		require.NoError(t, w.Drain(t.Context(), retries, w.DLQPoller()))
		assert.Len(t, w.runs, runs)
		w.requireKafkaDrained()
	}
}

func TestADelayThatABrokerSourceCannotKeepIsRefusedAtOnce(t *testing.T) {
	for settings, delay := range map[string]time.Duration{"": 13 * day, ", " + longDelays: 30 * day} {
		w := newWorld(t, kafka("ordered: false")+settings, failing(nil))
		w.outage(time.Second, toDLQ)
		sent := w.Now()
		w.sendTimed("m", message.AttributeNotBefore, delay)
		w.drain()
		l := w.onlyLetter()
		assert.Equal(t, letter.Malformed, l.Reason)
		assert.WithinDuration(t, sent, l.FailedAt, time.Hour)
	}
}

func TestAHungMessageKeepsItsKeyUntilItsProcessIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// With no supervisor a hang fails the invocation, so Kafka delivers the record once more.
		for source, runs := range map[string][]string{fifo: {"A1", "A2"}, kafka(""): {"A1", "A1", "A2"}} {
			w := newWorld(t, source+", batch_size: 1, timeout: 50ms, function_timeout: 2s, retry: {attempts: 1}", func(ctx context.Context, m raw) error {
				if m.Raw == "A1" {
					<-memstack.ProcessOf(ctx).Ended()
					return errBoom
				}
				return nil
			})
			w.RemoveSupervisor()
			w.send("A1", "A2")
			w.drain()
			l := w.onlyLetter()
			assert.Equal(t, []any{letter.Timeout, 1}, []any{l.Reason, l.Attempts})
			assert.Equal(t, runs, w.order("A"))
			assert.GreaterOrEqual(t, w.runsOf("A2")[0].at.Sub(w.runsOf("A1")[0].at), w.Settings.Handling.Reserve)
		}
	})
}
