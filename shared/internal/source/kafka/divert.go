package kafka

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Settle implements engine.Batch. No record has Isolation, so it is called once and deals with the
// whole batch.
func (b *batch) Settle(ctx context.Context, _ []*engine.Delivery, mayExit bool) {
	if mayExit {
		// Lambda will redeliver the whole batch, and the next process will divert it.
		if err := b.Crashes.MarkSuspect(ctx, b.streams); err != nil {
			b.tracker.Report("mark the batch", b.entries[0].Message.ID, err)
		}
		return
	}
	if b.holdsErr != nil {
		return
	}
	b.divert(ctx, b.uncommittable(anyRecord))
	left := b.uncommittable(anyRecord)
	for _, d := range left {
		b.tracker.Report("divert to the retry queue", d.Message.ID, d.err)
	}
	if b.suspect && len(left) > 0 {
		return // the marker stays, so that they are suspects when Lambda delivers them again
	}
	if err := b.Crashes.End(ctx, b.streams); err != nil {
		b.tracker.Report("clear the batch's marker", b.entries[0].Message.ID, err)
	}
}

// divert sends records to the retry queue. It raises the holds first, because a record whose key
// is not held could be overtaken. A hold with no envelope does no harm: Lambda retries the batch,
// which sends one.
func (b *batch) divert(ctx context.Context, leaving []*entry) {
	if len(leaving) == 0 {
		return
	}
	diversions := b.diversionsOf(leaving)
	b.raiseHolds(ctx, diversions)
	var envelopes []handoff.Envelope
	var going []*entry
	for _, v := range diversions {
		for _, d := range v.entries {
			// Remember the ticket even if writing the hold failed. The ledger may have
			// stored it, so the next ticket must be higher.
			d.held, d.err = v.held, v.err
		}
		if v.err == nil {
			v.entries[len(v.entries)-1].sentTicket = v.held.Ticket
			envelopes, going = append(envelopes, v.envelopes...), append(going, v.entries...)
		}
	}
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		records := 1 + len(envelopes[i].Followers)
		for _, d := range going[:records] {
			if d.diverted, d.err = err == nil, err; d.diverted {
				b.tracker.MarkHandedOff(&d.Delivery)
			}
		}
		going = going[records:]
	}
}

// diversion is the records of one ordering key that leave together, or one record with no such key.
type diversion struct {
	entries   []*entry
	envelopes []handoff.Envelope
	// held is the key's new hold, and err why it could not be written.
	held ledger.LockedKey
	err  error
}

func (b *batch) diversionsOf(leaving []*entry) (diversions []*diversion) {
	byKey := map[string]*diversion{}
	for _, d := range leaving {
		v := byKey[d.OrderingKey]
		if v == nil || d.OrderingKey == "" {
			v = &diversion{}
			byKey[d.OrderingKey], diversions = v, append(diversions, v)
		}
		v.entries = append(v.entries, d)
		v.envelopes = append(v.envelopes, handoff.Envelope{Born: d.Born, History: d.HistoryForEnvelope(), Message: d.Message, Suspect: b.suspect || d.Interrupted()})
	}
	return diversions
}

// raiseHolds packs each key's envelopes, and writes the hold that the last of them will release.
func (b *batch) raiseHolds(ctx context.Context, diversions []*diversion) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	// Tickets come from the clock, so that they keep rising after a key's row is deleted.
	fresh := b.Now().UnixMicro()
	var writes errgroup.Group
	writes.SetLimit(parallelCalls)
	for _, v := range diversions {
		last := v.entries[len(v.entries)-1]
		if last.OrderingKey == "" {
			continue
		}
		stream, key := last.Stream, ledger.HashKey(last.Message.Key)
		v.held = last.held
		v.held.Ticket, v.held.Position = max(fresh, v.held.Ticket+1), json.Number(fmt.Sprint(last.Message.Origin.Kafka.Offset))
		if v.held.FirstTally == 0 {
			v.held.FirstTally, v.held.LastTally = v.held.Ticket, v.held.Ticket
		}
		v.envelopes = handoff.Pack(v.envelopes, b.Sender.Queues.Pack)
		for i := range v.envelopes {
			if e := &v.envelopes[i]; len(e.Followers) > 0 {
				e.Tally = ledger.Tally{Scope: stream, Key: key, Count: v.held.LastTally}
				v.held.LastTally += int64(len(e.Followers))
			}
		}
		v.envelopes[len(v.envelopes)-1].KeyLock = ledger.KeyLock{Scope: stream, Key: key, Ticket: v.held.Ticket}
		writes.Go(func() error {
			v.err = b.Ledger.Raise(ctx, stream, key, v.held)
			return nil
		})
	}
	_ = writes.Wait() // each diversion has its own error
}
