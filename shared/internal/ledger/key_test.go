package ledger_test

import (
	"context"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// rows is a table that keeps every key, for a test to measure.
type rows map[ledger.Key]ledger.Row

func (r rows) Get(_ context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	found := rows{}
	for _, key := range keys {
		if row, ok := r[key]; ok {
			found[key] = row
		}
	}
	return found, nil
}

func (r rows) List(_ context.Context, partition string, _ int) (found []ledger.Row, _ error) {
	for key, row := range r {
		if key.Partition == partition {
			found = append(found, row)
		}
	}
	return found, nil
}

func (r rows) Put(_ context.Context, all []ledger.Row) error {
	for _, row := range all {
		r[row.Key] = row
	}
	return nil
}

func (r rows) Advance(ctx context.Context, row ledger.Row) error {
	return r.Put(ctx, []ledger.Row{row})
}

func (rows) Release(context.Context, ledger.Key, int64) error { return nil }

func (rows) Increase(context.Context, ledger.Row, int64, int64) (int64, error) { return 0, nil }

func TestLongNamesFitInKeysAndStayDistinct(t *testing.T) {
	table, ctx, long := rows{}, t.Context(), strings.Repeat("😀", 600)
	l := ledger.Ledger{Table: table, Consumer: "c"}
	longestWhole := strings.Repeat("x", 1024)
	names := []string{long + "a", long + "b", longestWhole}
	for _, name := range names {
		require.NoError(t, l.SaveRecord(ctx, name, new(replayed(""))))
		require.NoError(t, l.SaveOutcome(ctx, ledger.Outcome{ID: name, Replay: 1, Ending: ledger.Handled, At: hour(3)}))
		require.NoError(t, l.SaveMarkers(ctx, map[string]ledger.Marker{name: {Running: true}}, hour(1)))
		require.NoError(t, l.SaveDeliveries(ctx, map[string]ledger.Delivery{name: {Receives: 1}}, hour(1)))
		require.NoError(t, l.Raise(ctx, name, ledger.HashKey(name), ledger.LockedKey{Ticket: 1}))
	}
	for key := range table {
		assert.LessOrEqual(t, len(key.Partition), 2048)
		assert.LessOrEqual(t, len(key.Sort), 1024)
		assert.True(t, utf8.ValidString(key.Partition+key.Sort))
	}
	assert.Contains(t, table, ledger.Key{Partition: "c#9#status", Sort: longestWhole}, "a key that fits must not change")

	all, err := l.AllRecords(ctx)
	require.NoError(t, err)
	assert.Len(t, all, len(names))
	for _, name := range names {
		named, err := l.Records(ctx, map[string]ledger.Failure{name: {}})
		require.NoError(t, err)
		assert.Equal(t, all[name], named[name])
		assert.Len(t, all[name].Log, 1)
		assert.Len(t, all[name].Outcomes, 1)
	}
}
