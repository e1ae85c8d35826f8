package kafka

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// Settle implements engine.Batch. No record runs alone here, so it is called
// once, and deals with the whole batch.
func (b *batch) Settle(ctx context.Context, _ []*engine.Item, _ bool) {
	if b.blind != nil {
		return
	}
	b.divert(ctx, b.unpassed(anyRecord))
	left := b.unpassed(anyRecord)
	for _, d := range left {
		b.report("divert to the retry queue", d.Message.ID, d.err)
	}
	if b.suspect && len(left) > 0 {
		return // they will be back, and are suspects still
	}
	if err := b.Crashes.End(ctx, b.streams); err != nil {
		b.report("clear the batch's marker", b.deliveries[0].Message.ID, err)
	}
}

// divert raises the holds and only then sends: an envelope whose key is not
// held could be overtaken, while a hold with no envelope is put right by the
// retry of this batch.
func (b *batch) divert(ctx context.Context, leaving []*delivery) {
	if len(leaving) == 0 {
		return
	}
	lanes := b.raiseHolds(ctx, leaving)
	var going []*delivery
	var envelopes []handoff.Envelope
	for _, d := range leaving {
		envelope := handoff.Envelope{Born: d.Born, History: d.HistoryToWait(), Message: d.Message, Suspect: b.suspect}
		if l := lanes[d.Lane]; l != nil {
			// Even a write that failed may have landed, so any next ticket must be higher.
			if d.ticket, d.err = l.hold.Ticket, l.err; d.err != nil {
				continue
			}
			if d == l.last {
				envelope.Hold, d.carried = l.hold, l.hold.Ticket
			}
		}
		going, envelopes = append(going, d), append(envelopes, envelope)
	}
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		going[i].diverted, going[i].err = err == nil, err
	}
}

// heldLane is the diversion of one key.
type heldLane struct {
	last *delivery
	hold ledger.Hold
	err  error
}

func (b *batch) raiseHolds(ctx context.Context, leaving []*delivery) map[string]*heldLane {
	lanes := map[string]*heldLane{}
	// From the clock, so that a key's tickets still rise after its row is gone.
	fresh := b.Now().UnixMicro()
	for _, d := range leaving {
		if d.Lane != "" {
			hold := ledger.Hold{Stream: d.record.Stream, Key: ledger.HoldKey(d.Message.Key), Ticket: max(fresh, d.ticket+1)}
			lanes[d.Lane] = &heldLane{last: d, hold: hold}
		}
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	var writes errgroup.Group
	writes.SetLimit(parallelCalls)
	for _, l := range lanes {
		writes.Go(func() error {
			l.err = b.Ledger.Raise(ctx, l.hold, l.last.Message.Origin.Kafka.Offset)
			return nil
		})
	}
	_ = writes.Wait() // each lane has its own error
	return lanes
}
