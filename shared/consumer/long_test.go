//go:build !race

// These tests simulate outages and waits that take thousands of deliveries. The race detector
// would make them last minutes, so scripts/test runs them without it.

package consumer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestAnOutageIsRiddenOut(t *testing.T) {
	for name, err := range map[string]error{"plain": errBoom, "declared": consumer.Unavailable(errBoom)} {
		t.Run(name, func(t *testing.T) {
			onEverySource(t, func(t *testing.T, source string) {
				w, recovery := downFor(t, source, time.Minute, err)
				bodies := w.sendKeyed("needs", 300, 50)
				w.drain()

				assert.Empty(t, w.letters())
				w.requireHandled(bodies...)
				assert.LessOrEqual(t, len(w.runs), len(bodies)*5/2)
				assert.WithinDuration(t, recovery, w.lastRun(), 13*time.Second)
				assert.Positive(t, w.metric("Held"))
				if w.Settings.Queues.Retry.FIFO {
					assert.IsNonDecreasing(t, w.order("needs 007"))
				}
			})
		})
	}
}

func TestOneDependencysOutageHoldsOnlyItsMessages(t *testing.T) {
	throttled := &smithy.GenericAPIError{Code: "ThrottlingException"}
	for _, err := range []error{fmt.Errorf("charge: %w", errRefused), throttled, fmt.Errorf("rpc error: code = Unavailable desc = down")} {
		onEverySource(t, func(t *testing.T, source string) {
			w, _ := downFor(t, source, time.Minute, err)
			var needy []string
			for round := range 10 {
				needy = append(needy, w.sendKeyed(fmt.Sprint("needs", round), 3, 3)...)
				sent, others := w.Now(), w.sendKeyed(fmt.Sprint("other", round), 7, 7)
				require.NoError(t, w.RunFor(t.Context(), 5*time.Second))
				assert.Equal(t, sent, w.runsOf(others[0])[0].at)
			}
			w.drain()
			assert.Empty(t, w.letters())
			w.requireHandled(needy...)
		})
	}
}

func TestTheBrakeRunsOutAndStaysOffUntilASuccess(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w, _ := downFor(t, source+", retry: {brake: 5m}", 24*time.Hour, errBoom)
		start := w.Now()
		w.sendKeyed("needs", 60, 20)
		w.drain()
		require.Len(t, w.letters(), 60)
		assert.WithinRange(t, w.lastRun(), start.Add(5*time.Minute), start.Add(6*time.Minute))
		assert.Equal(t, letter.Exhausted, w.letters()[0].Reason)

		w.sendKeyed("other", 1, 1)
		w.drain()
		w.Advance(time.Minute)
		again := w.Now()
		w.sendKeyed("needs again", 20, 20)
		w.drain()
		assert.Greater(t, w.lastRun().Sub(again), 4*time.Minute, "a new outage sets it again")
	})
}

// The receive budget must cover the followers, whose limits do not add up along their key.
func TestEndlessOutageEndsInTheConsumersOwnLetters(t *testing.T) {
	for _, settings := range []string{"", fifo} {
		w := newWorld(t, settings, failing(consumer.Unavailable(errBoom), ten()...))
		start := w.Now()
		w.send(ten()...)
		w.drain()
		require.Len(t, w.letters(), 10)
		assert.Len(t, w.letters()[0].History, 20)
		for _, l := range w.letters() {
			assert.Equal(t, letter.Exhausted, l.Reason)
			assert.Equal(t, 3, l.Attempts)
			assert.WithinRange(t, l.FailedAt, start.Add(4*time.Hour), start.Add(4*time.Hour+time.Minute))
		}
	}
}

func TestADelayedMessageIsNeverEarlyAndAtMostFiveSecondsLate(t *testing.T) {
	for _, source := range []string{"", kafka("ordered: false") + ", "} {
		w := newWorld(t, source+longDelays, failing(nil))
		due := map[string]time.Time{}
		for _, delay := range []time.Duration{time.Second, 2500 * time.Millisecond, 15 * time.Minute, 901 * time.Second, 20 * time.Minute, 5 * time.Hour} {
			due[delay.String()] = w.sendTimed(delay.String(), message.AttributeNotBefore, delay)
		}
		if source == "" {
			due["14d"] = w.sendTimed("14d", message.AttributeNotBefore, 14*day)
		}
		w.drain()
		for body, at := range due {
			runs := w.runsOf(body)
			require.Len(t, runs, 1, body)
			assert.WithinRange(t, runs[0].at, at, at.Add(5*time.Second), body)
			assert.Equal(t, 1, runs[0].attempt)
		}
		assert.Empty(t, w.letters())
	}
}

func TestADelayOfDaysWithNoTimerIsHonouredOrRefused(t *testing.T) {
	w := newWorld(t, "retry: {max_outage: 0s}", failing(nil)) // which leaves it few receives
	due := w.sendTimed("m", message.AttributeNotBefore, 10*day)
	w.drain()
	require.Empty(t, w.letters())
	assert.WithinDuration(t, due, w.runsOf("m")[0].at, 0)

	w = newWorld(t, fifo, failing(nil))
	w.sendMessage(message.Message{Body: "m", Key: "k", Attributes: message.Attributes{{Name: message.AttributeNotBefore, Value: due.Format(time.RFC3339)}}})
	w.drain()
	assert.Contains(t, w.onlyLetter().Error, "longer than this consumer can keep")
}
