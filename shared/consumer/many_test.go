//go:build !race

// These tests send hundreds or thousands of messages. The race detector would make them last
// minutes, so scripts/test runs them without it. Smaller tests of the same code run with it.

package consumer_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
)

func TestALongBacklogOfOneKeyTakesFewInvocations(t *testing.T) {
	w := newWorld(t, kafka(""), flaky("A0", "A1500"))
	bodies := numbered("A", 3000)
	w.send(bodies...)
	w.divertAll()
	retries, invocations := w.RetryPoller(), 0
	retries.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
		invocations++
		return w.Invoke(ctx, payload)
	}
	require.NoError(t, w.Drain(t.Context(), retries))
	assert.LessOrEqual(t, invocations, 25)
	assert.Len(t, w.runs, 3002, "no finished record of a pack ran again")
	assert.Equal(t, bodies, slices.Compact(w.order("A")))
	w.requireKafkaDrained()
}

func TestEveryRecordOfFullPacksGetsItsAttempts(t *testing.T) {
	bodies := numbered("A", 400)
	w := newWorld(t, kafka(""), failing(errBoom, bodies...))
	w.send(bodies...)
	w.divertAll()
	w.drain()
	require.Len(t, w.letters(), 400)
	for _, l := range w.letters() {
		require.Equal(t, []any{letter.Exhausted, 3}, []any{l.Reason, l.Attempts})
	}
	w.requireKafkaDrained()
}

func TestABatchInWhichEveryMessageCrashesDrains(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w := exiting(t, source+", retry: {attempts: 1}", func(raw) bool { return true })
		w.send(hundred()...)
		w.drain()
		require.Len(t, w.letters(), 100)
		for _, l := range w.letters() {
			assert.Equal(t, letter.Crashed, l.Reason)
		}
	})
}

func TestSlowNeighboursDoNotUseUpAMessagesReceives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := "batch_size: 200, batch_window: 1s, concurrency: 1, function_timeout: 40s"
		w := newWorld(t, settings, func(context.Context, raw) error {
			time.Sleep(20 * time.Second)
			return nil
		})
		var bodies []string
		for i := range 200 {
			bodies = append(bodies, fmt.Sprint(i))
		}
		w.send(bodies...)
		w.drain()
		w.requireHandled(bodies...)
		assert.Empty(t, w.letters())
	})
}

func TestOnceHoldsForManyKeysWhileWorkersAndSandboxesAreKilled(t *testing.T) {
	const keys = 10_000
	kills, lettered := checkOnceUnderKills(t, keys, 1000)
	assert.Greater(t, kills, 50)
	assert.Positive(t, lettered)
	assert.Less(t, lettered, keys/10)
}

func TestStrictOrderHoldsForManySeedsWhenCallsFail(t *testing.T) {
	checkStrictOrderUnderFaults(t, 3, 40)
}
