package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

func TestNoKeyTakesATenthOfAReplay(t *testing.T) {
	const letters = 2000
	table := rows{}
	l := ledger.Ledger{Table: table, Consumer: "c"}
	for n := range letters {
		id := fmt.Sprint("dffca816-orders-0-", n)
		require.NoError(t, l.SaveRecord(t.Context(), id, new(replayed(""))))
		require.NoError(t, l.SaveOutcome(t.Context(), ledger.Outcome{ID: id, Replay: 1, Ending: ledger.Handled}))
	}
	byPartition := map[string]int{}
	for key := range table {
		if !strings.Contains(key.Partition, "#changes#") { // a replay logs a whole batch in one entry
			byPartition[key.Partition]++
		}
	}
	for partition, n := range byPartition {
		assert.Less(t, n, letters/10, partition)
	}
	all, err := l.AllRecords(t.Context())
	require.NoError(t, err)
	require.Len(t, all, letters)
	for _, record := range all {
		require.Equal(t, []int{1, 1}, []int{len(record.Log), len(record.Outcomes)})
	}
}

func TestAShardedStatusOverrulesAnUnshardedOne(t *testing.T) {
	table := rows{}
	l := ledger.Ledger{Table: table, Consumer: "c"}
	require.NoError(t, l.SaveRecord(t.Context(), "a", new(replayed(""))))
	old := ledger.Key{Partition: "c#status", Sort: "a"}
	table[old] = ledger.Row{Key: old, Serial: 5, Data: `{"version":1,"log":[{"action":"discard"}]}`}

	all, err := l.AllRecords(t.Context())
	require.NoError(t, err)
	named, err := l.Records(t.Context(), map[string]ledger.Failure{"a": {}})
	require.NoError(t, err)
	assert.Equal(t, all, named)
	assert.Equal(t, ledger.ActionReplay, all["a"].Log[0].Kind)
}

type brokenShard struct{ rows }

var errShard = errors.New("throttled")

func (b brokenShard) List(ctx context.Context, partition string, limit int) ([]ledger.Row, error) {
	if partition == "c#7#outcomes" {
		return nil, errShard
	}
	return b.rows.List(ctx, partition, limit)
}

func TestOneUnreadableShardFailsTheRead(t *testing.T) {
	_, err := ledger.Ledger{Table: brokenShard{}, Consumer: "c"}.AllRecords(t.Context())
	require.ErrorIs(t, err, errShard)
}
