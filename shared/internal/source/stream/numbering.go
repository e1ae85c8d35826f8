package stream

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Rename implements engine.Renamer. It gives the records that share an ID different ones as they
// leave the broker, so that one's letter does not hide another's. Such records have no key, so the
// engine calls it only once all have run. It covers those bound for the retry queue too.
func (b *batch) Rename(ctx context.Context) {
	if b.numbered || b.config.Number == nil {
		return
	}
	b.numbered = true
	// A redelivered record gets the latest number again, unless an equal in this batch may have it.
	taken := map[string]bool{}
	for _, r := range b.records {
		if r.numberedID != "" || r.done || r.Ending == ledger.DeadLettered {
			taken[r.parsedID] = true
		}
	}
	leaving, arrivals := b.pending(func(r *Record) bool { return r.SharesID }), map[string]ledger.Arrivals{}
	for _, r := range leaving {
		a := arrivals[r.parsedID]
		switch {
		case r.numberedID != "":
			continue
		case r.Redelivered && !taken[r.parsedID]:
			a.Repeated++
		default:
			a.New++
		}
		arrivals[r.parsedID] = a
	}
	var ids map[string][]string
	if len(arrivals) > 0 {
		var err error
		ids, err = b.config.Number(ctx, arrivals)
		b.report("number equal messages", err)
	}
	for _, r := range leaving {
		if r.numberedID == "" {
			r.numberedID, ids[r.parsedID] = ids[r.parsedID][0], ids[r.parsedID][1:]
		}
		if r.numberedID != r.Message.ID { // a hung handler may still be reading it
			r.Message.ID = r.numberedID
		}
	}
}
