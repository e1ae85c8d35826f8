package replay_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

func TestAReplayStopsAtOnceWhenItsTrialIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	w.verdict = func(e handoff.Envelope) ledger.Ending {
		require.NoError(t, w.book().SaveHeld(t.Context(), map[ledger.Replayed]string{{ID: e.Message.ID, Replay: e.Replay}: "c1"}, w.now))
		return ""
	}
	final, err := w.replay(replay.Options{})
	require.ErrorIs(t, err, replay.ErrHeld)
	assert.ErrorContains(t, err, "cause c1")
	assert.Less(t, w.now.Sub(dawn), 3*time.Second)
	assert.Positive(t, final.Pending)
	assert.GreaterOrEqual(t, final.Unsent, 100-replay.MaxTrial)
}
