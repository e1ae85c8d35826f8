package consumer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
)

func TestARepeatOfAResolvedLetterDoesNotBlockItsKey(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w := start("A0")
		w.send("A0")
		w.drain()
		first := w.letterOf("A0")
		w.bad.Clear()
		w.Advance(time.Minute)
		claimed := ledger.ReplayRecord{Claim: ledger.Claim{Replay: 1}}.With(ledger.Action{Kind: ledger.ActionReplay, Replay: 1})
		require.NoError(t, ledger.Ledger{Table: w.Deps.Table, Consumer: "c"}.SaveRecord(t.Context(), first.ID, &claimed))
		w.replay("A0", 1)
		w.drain()

		// The first delivery comes again, with a history that makes it a letter without a run.
		w.enqueue(handoff.Envelope{Born: w.Now(), Message: first.Message, History: retry.History{Runs: first.History}})
		w.drain()
		w.send("A1")
		w.drain()
		assert.Len(t, w.letters(), 2)
		assert.Equal(t, []string{"A0", "A0", "A1"}, w.order("A"))
		assert.Empty(t, w.blocks())
	})
}
