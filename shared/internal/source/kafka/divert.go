package kafka

import (
	"context"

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
		return // they will be back, and are suspects still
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
	keys := b.raiseHolds(ctx, leaving)
	var going []*entry
	var envelopes []handoff.Envelope
	for _, d := range leaving {
		envelope := handoff.Envelope{Born: d.Born, History: d.HistoryForEnvelope(), Message: d.Message, Suspect: b.suspect || d.Interrupted()}
		if l := keys[d.OrderingKey]; l != nil {
			// Remember the ticket even if writing the hold failed. The ledger may have
			// stored it, so the next ticket must be higher.
			d.ticket, d.err = l.hold.Ticket, l.err
			if d.err != nil {
				continue
			}
			if d == l.last {
				envelope.Hold, d.sentTicket = l.hold, l.hold.Ticket
			}
		}
		going, envelopes = append(going, d), append(envelopes, envelope)
	}
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		if going[i].diverted, going[i].err = err == nil, err; err == nil {
			b.tracker.MarkHandedOff(&going[i].Delivery)
		}
	}
}

// heldKey is a key's new hold, and the last of its records to be diverted.
type heldKey struct {
	last *entry
	hold ledger.Hold
	err  error
}

func (b *batch) raiseHolds(ctx context.Context, leaving []*entry) map[string]*heldKey {
	keys := map[string]*heldKey{}
	// Tickets come from the clock, so that they keep rising after a key's row is deleted.
	fresh := b.Now().UnixMicro()
	for _, d := range leaving {
		if d.OrderingKey != "" {
			hold := ledger.Hold{Stream: d.record.Stream, Key: ledger.HoldKey(d.Message.Key), Ticket: max(fresh, d.ticket+1)}
			keys[d.OrderingKey] = &heldKey{last: d, hold: hold}
		}
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(parallelCalls)
	for _, l := range keys {
		writes.Go(func() error {
			l.err = b.Ledger.Raise(ctx, l.hold, l.last.Message.Origin.Kafka.Offset)
			return nil
		})
	}
	_ = writes.Wait() // each key has its own error
	return keys
}
