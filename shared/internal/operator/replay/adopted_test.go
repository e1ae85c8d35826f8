package replay_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// replayAdopted replays w's letters to a queue and a DLQ whose counts never change. None comes back.
func replayAdopted(w *world, queue, dlq sqsio.Depth, watch time.Duration) (replay.Progress, error) {
	sent := 0
	adopted := &replay.Adopted{
		Watch:      watch,
		Depth:      func(context.Context) (sqsio.Depth, error) { return queue, nil },
		Unrecorded: func(context.Context) (int, error) { return dlq.Ready + dlq.InFlight, nil },
		Send: func(_ context.Context, messages []sqsio.Outgoing) (results []sqsio.Sent) {
			for range messages {
				sent++
				results = append(results, sqsio.Sent{ID: fmt.Sprint("sent-", sent)})
			}
			return results
		},
	}
	return replay.Run(w.t.Context(), replay.Deps{
		Table: w, Clock: w, Consumers: map[string]replay.Consumer{consumer: {Adopted: adopted}},
		Load: func(_ context.Context, item replay.Item) (message.Message, error) {
			return message.Message{ID: item.ID, Body: "body"}, nil
		},
	}, w.selection(), replay.Options{})
}

func TestAnAdoptedTrialIsWatchedOnceAndNothingSucceeds(t *testing.T) {
	const watch = 20 * time.Minute // longer than the timeout
	for want, queue := range map[time.Duration]sqsio.Depth{watch: {InFlight: 3}, time.Minute: {}} {
		w := newWorld(t, 500, 1)
		final, err := replayAdopted(w, queue, sqsio.Depth{}, watch)
		require.NoError(t, err)
		assert.Equal(t, []int{500, 500, 0, 0}, []int{final.Sent, final.NotBack, final.Succeeded, final.Pending})
		assert.WithinRange(t, w.now, dawn.Add(want), dawn.Add(want+30*time.Second))

		w.now = w.now.AddDate(1, 0, 0)
		assert.Equal(t, map[ledger.Status]int{ledger.StatusSent: 500}, w.statuses())
	}
}

func TestAnAdoptedTrialThatCouldNotFailDoesNotPass(t *testing.T) {
	for name, depths := range map[string][2]sqsio.Depth{"the consumer is down": {{Ready: 10}, {}}, "the archiver is down": {{}, {Ready: 10}}} {
		final, err := replayAdopted(newWorld(t, 500, 1), depths[0], depths[1], time.Minute)
		require.ErrorIs(t, err, replay.ErrNoAnswer, name)
		assert.Equal(t, 10, final.Sent, name)
	}
}
