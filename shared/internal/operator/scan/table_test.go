package scan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

func TestTwoProcessesShareATableThatACrashCutShort(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), ledgerFile), t.Context()
	one, other := newTable(path), newTable(path)
	row := func(sort, data string, serial int64) ledger.Row {
		return ledger.Row{Key: ledger.Key{Partition: "p", Sort: sort}, Data: data, Serial: serial}
	}
	require.NoError(t, one.Advance(ctx, row("a", `"<first>"`, 1)))
	require.NoError(t, other.Advance(ctx, row("a", `"<first>"`, 1)))
	require.ErrorIs(t, other.Advance(ctx, row("a", `"second"`, 1)), ledger.ErrConflict)

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(whole, "\r\n"+`{"partition":"p","so`...), fileMode))
	require.NoError(t, other.Put(ctx, []ledger.Row{row("c", "3", 1), row("b", "2", 1)}))
	require.NoError(t, one.Release(ctx, row("b", "", 0).Key, 2))
	require.NoError(t, one.Release(ctx, row("c", "", 0).Key, 1))

	rows, err := newTable(path).List(ctx, "p", 0)
	require.NoError(t, err)
	assert.Equal(t, []ledger.Row{row("a", `"<first>"`, 1), row("b", "2", 1)}, rows)
}
