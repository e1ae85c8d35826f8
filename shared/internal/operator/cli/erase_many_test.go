package cli

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

var lettersToErase = flag.Int("erase-letters", 4000, "how many letters TestManyLettersAreErasedByOneCommand erases")

// The stack has DynamoDB's own limits. A tenth of the letters have a status row, and a twentieth a row
// in the first release's index, which has one partition key.
func TestManyLettersAreErasedByOneCommand(t *testing.T) {
	t.Parallel()
	e, ctx := openErasable(t, ""), t.Context()
	l, ids := ledger.Ledger{Table: e.table, Consumer: "orders"}, make([]string, *lettersToErase)
	for n := range ids {
		ids[n] = fmt.Sprintf("gone-%031d", n)
	}
	for batch := range slices.Chunk(ids, 1000) {
		var object archive.Object
		for _, id := range batch {
			require.NoError(t, object.Add(seeded("orders", id, address, "no")))
		}
		key, data, err := object.Close()
		require.NoError(t, err)
		require.NoError(t, e.bucket.Put(ctx, key, data))

		logged, err := l.LogChanges(ctx, batch[:len(batch)/10]...)
		require.NoError(t, err)
		for n, id := range batch[:len(batch)/10] {
			require.NoError(t, logged.SaveRecord(ctx, id, new(ledger.ReplayRecord{}.With(ledger.Action{Kind: ledger.ActionDiscard, At: seededAt}))))
			if n%2 == 0 {
				require.NoError(t, e.table.Put(ctx, []ledger.Row{{Key: ledger.Key{Partition: "orders#places", Sort: id + " 52c8f6f8"}, Data: `{"version":1}`}}))
			}
		}
	}
	e.store(seeded("orders", "kept", "one", "no"))

	began, throttled := time.Now(), e.stack.Throttled()
	assert.Equal(t, fmt.Sprintln("erased", len(ids)), e.run("", "erase", "--contains", address, "--note", "asked", "--yes").done(t))
	t.Logf("erased %d letters in %s", len(ids), time.Since(began))
	assert.Equal(t, throttled, e.stack.Throttled())
	for line := range strings.Lines(e.everything()) {
		require.NotRegexp(t, "gone-|#erasing|"+address, line)
	}
	assert.Len(t, e.list(), 1)
}
