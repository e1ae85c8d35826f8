package stream

import (
	"cmp"
	"context"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Rename implements engine.Renamer. It gives distinct IDs to records that share one, as they leave the
// broker. Otherwise one record's letter would hide another's.
func (b *batch) Rename(ctx context.Context, leaving []*engine.Input, partlySent bool) []string {
	// A redelivered record reuses the latest number for its ID, unless an equal record in this batch may
	// already have that number.
	taken := map[string]bool{}
	for _, r := range b.records {
		taken[r.Message.ID] = taken[r.Message.ID] || partlySent || r.numberedID != ""
	}
	arrivals := map[string]ledger.Arrivals{}
	for _, in := range leaving {
		r, a := b.records[in.Index], arrivals[in.Message.ID]
		switch {
		case !r.SharesID || r.numberedID != "":
			continue
		case r.Redelivered && !taken[r.Message.ID]:
			a.Repeated++
		default:
			a.New++
		}
		arrivals[r.Message.ID] = a
	}
	var numbered map[string][]string
	if len(arrivals) > 0 {
		var err error
		numbered, err = b.config.Number(ctx, arrivals)
		b.report("number equal messages", err)
	}
	ids := make([]string, len(leaving))
	for i, in := range leaving {
		r, shared := b.records[in.Index], in.Message.ID
		if r.SharesID && r.numberedID == "" {
			r.numberedID, numbered[shared] = numbered[shared][0], numbered[shared][1:]
		}
		ids[i] = cmp.Or(r.numberedID, shared)
	}
	return ids
}
