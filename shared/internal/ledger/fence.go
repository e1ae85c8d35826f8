package ledger

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/settings"
)

// fenceSort is the sort key of the fence row. It is worded as advice, because the first release prints the key in its error.
const fenceSort = "upgrade the siding command"

// FenceUnsharded stops the first release's CLI from searching this consumer's letters. Call it before saving records. That CLI
// cannot see sharded rows, and would replay resolved letters again. The fence is an unsharded status row with a format version
// that the old CLI refuses.
func (l Ledger) FenceUnsharded(ctx context.Context) error {
	err := l.Table.Advance(ctx, Row{Key: l.key(settings.StatusRows, "", fenceSort), Data: `{"version":2}`, Serial: 1})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// withoutFence leaves the fence out of status rows.
func withoutFence(rows rowSeq) rowSeq {
	return func(yield func(Row, error) bool) {
		for row, err := range rows {
			if (row.Sort != fenceSort || !isUnsharded(row.Key)) && !yield(row, err) {
				return
			}
		}
	}
}
