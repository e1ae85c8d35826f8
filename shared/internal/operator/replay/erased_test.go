package replay_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// eraseIf makes a letter leave the archive once gone is true of it.
func (w *world) eraseIf(gone func(id string) bool) {
	w.erased = func(_ context.Context, items []replay.Item) (erased []bool, _ error) {
		for _, item := range items {
			erased = append(erased, gone(item.ID))
		}
		return erased, nil
	}
}

func TestErasedLettersAreSkippedAndCounted(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		w := newWorld(t, 60, 2)
		w.ordered = ordered
		// The whole trial goes before it is claimed, and one letter as it is claimed.
		w.eraseIf(func(id string) bool { return id < "00020" || (id == "00040" && w.records()[id].Claim.Replay > 0) })

		final, err := w.replay(replay.Options{Wait: true})
		require.NoError(t, err)
		assert.Equal(t, []int{39, 21, 21}, []int{final.Succeeded, final.Skipped, final.Erased})
		assert.Equal(t, "00020", slices.Min(w.sentIDs()))
		assert.NotContains(t, w.sentIDs(), "00040")
		assert.NotContains(t, w.records(), "00000", "an erased letter gets no new row")
		assert.Zero(t, w.statuses()[ledger.StatusReplaying], "no lease is left for an erase to wait for")
	}
}

func TestNothingIsSentIfTheArchiveCannotBeCheckedAfterTheClaim(t *testing.T) {
	w := newWorld(t, 3, 1)
	w.erased = func(_ context.Context, items []replay.Item) ([]bool, error) {
		if len(w.records()) > 0 {
			return nil, errDown
		}
		return make([]bool, len(items)), nil
	}
	_, err := w.replay(replay.Options{})
	require.ErrorIs(t, err, errDown)
	assert.Empty(t, w.sent)
	assert.Equal(t, map[ledger.Status]int{ledger.StatusOpen: 3}, w.statuses())
}

func TestACauseThatArrivesAfterTheRunIsMasked(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.maskCause = func(replay.Item, string) string { return "[masked]" }
	w.verdict = func(handoff.Envelope) ledger.Ending { return "" }
	final, err := w.replay(replay.Options{})
	require.ErrorIs(t, err, replay.ErrNoAnswer)

	w.verdict = always(ledger.DeadLettered)
	require.NoError(t, w.Sleep(t.Context(), replay.Lease))
	final, err = final.Refresh(t.Context())
	require.NoError(t, err)
	require.Len(t, final.Failures, 1)
	assert.Equal(t, "[masked]", final.Failures[0].Cause)
}

func TestARunDoesNotWaitForALetterThatIsErasedOnceSent(t *testing.T) {
	for _, ordered := range []bool{false, true} {
		w := newWorld(t, 30, 2)
		w.ordered = ordered
		w.verdict = func(e handoff.Envelope) ledger.Ending {
			if e.Message.ID == "00000" {
				return "" // the erase deleted its outcome
			}
			return ledger.Handled
		}
		w.inquire = func(context.Context, string, time.Time) (map[string]int, error) { return nil, nil }
		w.eraseIf(func(id string) bool { return id == "00000" && slices.Contains(w.sentIDs(), id) })

		final, err := w.replay(replay.Options{Wait: true})
		require.NoError(t, err)
		assert.Equal(t, []int{30, 29, 1, 0}, []int{final.Sent, final.Succeeded, final.ErasedAfterSend, final.Pending})
	}
}
