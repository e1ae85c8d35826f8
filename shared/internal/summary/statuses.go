package summary

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// lookupLimit is the most records worth looking up one by one. Above it, reading all the ledger's records is quicker.
func (u *update) lookupLimit() int { return max(2000, u.old.NotOpen/10) }

// readLedger reads the records of the messages that are new or have changed.
func (u *update) readLedger(ctx context.Context) error {
	if len(u.objects) == 0 {
		return nil
	}
	began := time.Now()
	if !u.recheck && len(u.unknown) <= u.lookupLimit() {
		if u.old.Entries == 0 {
			// Every message is new, and there are few. Looking them up takes fewer calls than reading each shard of the change
			// log.
			err := u.lookUp(ctx)
			u.next.Settled = ledger.Settled(began)
			return err
		}
		changed, err := u.Table.Changes(ctx, u.consumer, u.old.Settled, u.lookupLimit())
		if err != nil {
			return err
		}
		u.next.Settled = ledger.Settled(began)
		for id, at := range changed {
			if at.Before(u.next.Settled) {
				u.oldChanges++
			}
			// An edited copy's outcome decides its original's status.
			for _, id := range []string{id, u.old.Originals[id]} {
				if _, listed := u.unknown[id]; !listed && id != "" {
					u.unknown[id] = ledger.Failure{}
				}
			}
		}
		if u.next.Settled.Sub(u.old.Settled) > ledger.LogLife {
			u.oldChanges += u.old.Entries
		} else if len(u.unknown) <= u.lookupLimit() {
			return u.lookUp(ctx)
		}
	}
	digest, err := u.Table.Digest(ctx, u.consumer, u.old.hash)
	u.next.Settled, u.next.Originals = ledger.Settled(began), digest.Originals
	u.recordOf = func(message uint64) (ledger.ReplayRecord, bool) { return digest.ByHash(message), true }
	return err
}

func (u *update) lookUp(ctx context.Context) error {
	records, err := ledger.Ledger{Table: u.Table, Consumer: u.consumer}.Records(ctx, u.unknown)
	byMessage := make(map[uint64]*ledger.ReplayRecord, len(u.unknown))
	u.next.Originals = map[string]string{}
	maps.Copy(u.next.Originals, u.old.Originals)
	for id := range u.unknown {
		record := records[id]
		if byMessage[u.old.hash(id)] = &record; record.Claim.Copy != "" {
			u.next.Originals[record.Claim.Copy] = id
		}
	}
	u.recordOf = func(message uint64) (ledger.ReplayRecord, bool) {
		if record := byMessage[message]; record != nil {
			return *record, true
		}
		return ledger.ReplayRecord{}, false
	}
	return err
}

// withStatus sets e's rank and status if its message's record was read. It ignores whether a replay has timed out.
// The view method checks that later, by comparing e.until with the current time.
func (u *update) withStatus(e entry) entry {
	record, read := u.recordOf(e.message)
	if !read {
		return e
	}
	facet := &u.facets[e.Facet]
	f := ledger.Failure{Replay: facet.Replay, RanAt: time.UnixMicro(e.ranAt), Returned: facet.Returned}
	status, _ := record.StatusOf(f, time.Time{})
	if status == ledger.StatusSent {
		status = ledger.StatusReplaying
	}
	e.rank, e.status, e.until = int32(record.Rank(f)), uint8(slices.Index(statuses, status)), record.Claim.Until.UnixMicro()
	return e
}
