package ledger_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

func (r rows) logEntries() (entries []string) {
	for key, row := range r {
		if strings.Contains(key.Partition, "#changes#") {
			entries = append(entries, row.Data)
		}
	}
	return entries
}

func TestEachChangeIsLoggedOnAnyTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, ctx := rows{}, t.Context()
		l := ledger.Ledger{Table: table, Consumer: "c"}
		require.NoError(t, l.SaveOutcome(ctx, ledger.Outcome{ID: "ran", Replay: 1, Ending: ledger.Handled}))
		require.NoError(t, l.SaveRecord(ctx, "alone", new(replayed(""))))
		logged, err := l.LogChanges(ctx, "prompt", "late")
		require.NoError(t, err)
		require.NoError(t, logged.SaveRecord(ctx, "prompt", new(replayed(""))))
		time.Sleep(time.Minute)
		require.NoError(t, logged.SaveRecord(ctx, "late", new(replayed(""))))
		assert.ElementsMatch(t, []string{
			`{"version":1,"ids":["ran"]}`, `{"version":1,"ids":["alone"]}`, `{"version":1,"ids":["prompt","late"]}`, `{"version":1,"ids":["late"]}`,
		}, table.logEntries())
	})
}

type brokenLog struct{ rows }

var errLog = errors.New("the log is throttled")

func (b brokenLog) Put(ctx context.Context, all []ledger.Row) error { return b.Advance(ctx, all[0]) }

func (b brokenLog) Advance(ctx context.Context, row ledger.Row) error {
	if strings.Contains(row.Partition, "#changes#") {
		return errLog
	}
	return b.rows.Advance(ctx, row)
}

func TestNothingChangesWithoutAnEntry(t *testing.T) {
	table := brokenLog{rows{}}
	l := ledger.Ledger{Table: table, Consumer: "c"}
	require.ErrorIs(t, l.SaveOutcome(t.Context(), ledger.Outcome{ID: "a", Replay: 1, Ending: ledger.Handled}), errLog)
	logged, err := l.LogChanges(t.Context(), "a")
	require.ErrorIs(t, err, errLog)
	require.ErrorIs(t, logged.SaveRecord(t.Context(), "a", new(replayed(""))), errLog)
	assert.Empty(t, table.rows)
}
