package stream

import (
	"cmp"
	"context"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// diversion holds the records of one ordering key that go to the retry queue together, or a single record with no ordering key.
type diversion struct {
	records   []*Record
	envelopes []handoff.Envelope
	// lock is the key's new lock, and err is why it could not be written.
	lock ledger.LockedKey
	err  error
}

// divert sends records to the retry queue. It raises their keys' locks first, because a record whose key is not locked could be
// overtaken. If the send then fails, the lock does no harm: Lambda delivers the record again, and that delivery sends the
// envelope.
func (b *batch) divert(ctx context.Context, leaving []*Record) {
	if len(leaving) == 0 {
		return
	}
	diversions := b.diversionsOf(leaving)
	b.raiseLocks(ctx, diversions)
	var envelopes []handoff.Envelope
	var going []*Record
	for _, v := range diversions {
		for _, r := range v.records {
			// Remember the ticket even if writing the lock failed. The ledger may have
			// stored it, so the next ticket must be higher.
			r.lock, r.err = v.lock, v.err
		}
		if v.err == nil {
			v.records[len(v.records)-1].sentTicket = v.lock.Ticket
			envelopes, going = append(envelopes, v.envelopes...), append(going, v.records...)
		}
	}
	for i, err := range b.deps.Sender.SendEnvelopes(ctx, envelopes, b.deps.Now()) {
		packed := 1 + len(envelopes[i].Followers)
		for _, r := range going[:packed] {
			r.done, r.err = err == nil, err
		}
		going = going[packed:]
	}
}

func (b *batch) diversionsOf(leaving []*Record) (diversions []*diversion) {
	byKey := map[string]*diversion{}
	for _, r := range leaving {
		v := byKey[r.OrderingKey]
		if v == nil || r.OrderingKey == "" {
			v = &diversion{}
			byKey[r.OrderingKey], diversions = v, append(diversions, v)
		}
		v.records = append(v.records, r)
		e := handoff.Envelope{Born: r.Born, Message: r.Message, Suspect: b.suspect}
		if e.Message.ID = cmp.Or(r.numberedID, e.Message.ID); r.settlement != nil {
			e.History, e.Suspect = *r.settlement.History, b.suspect || r.settlement.Uncleared
		}
		v.envelopes = append(v.envelopes, e)
	}
	return diversions
}

// hasLongDiversion reports whether a locked key has so many records in the batch that they must be diverted before any handler
// runs. A key's envelopes are sent one per SQS call, which could take longer than the reserve.
func (b *batch) hasLongDiversion() bool {
	fitsInTheReserve := 100 * max(b.deps.Sender.Queues.Pack, 1)
	depth := map[string]int{}
	for _, r := range b.pending(isLocked) {
		if depth[r.OrderingKey]++; depth[r.OrderingKey] > fitsInTheReserve {
			return true
		}
	}
	return false
}
