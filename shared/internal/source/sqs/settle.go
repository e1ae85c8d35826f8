package sqs

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/retry"
)

// Settle implements engine.Batch. No failure here loses a message: one that is
// not done comes back, at worst late and as a suspect.
func (b *batch) Settle(ctx context.Context, items []*engine.Item, dying bool) {
	all := make([]*delivery, len(items))
	for i, item := range items {
		all[i] = &b.deliveries[item.Index]
		all[i].done = item.Fate == engine.Finished
	}
	b.move(ctx, those(all, b.shouldMove))
	// The row goes first, or a short wait could end before it is there.
	b.saveRows(ctx, those(all, needsRow))
	for _, d := range those(all, hasLastStep) {
		b.takeLastStep(ctx, d)
	}
	b.hide(ctx, those(all, func(d *delivery) bool { return !d.done && !d.Until.IsZero() }))
	if dying {
		b.delete(ctx, those(all, func(d *delivery) bool { return d.done }))
	}
}

const receivesForAWait = 4

func (b *batch) shouldMove(d *delivery) bool {
	switch d.Fate {
	case engine.Requeued:
		return !b.fifo // as a new message, each round has its own receives and retention
	case engine.Untried:
		return b.mayMove() && d.Deliveries > 1 // slow neighbours must not use up its receives
	case engine.Waiting:
		// SQS caps a queue's messages in flight, and a delayed one is not in flight.
		long, delayed := d.Until.Sub(b.Now()) > sqsio.MaxDelay, len(d.History.Runs) == 0 && !d.Until.IsZero()
		if b.retries {
			// With no timer, a wait of days goes on as a new message before it has used up its receives.
			return long && !b.fifo && (b.Sender.Queues.Timer.URL != "" || d.Deliveries >= receivesForAWait)
		}
		return b.mayMove() && (long || delayed)
	default:
		return false
	}
}

// needsRow is also true of some that are done: a recorded start must be
// cleared, and a hang remembered, in case the acknowledgement is lost.
func needsRow(d *delivery) bool {
	return !d.done || d.Abandoned || (d.Ran && d.RecordStart != nil) || hasLastStep(d)
}

// move sends messages to the retry queue, and marks done those that got there.
func (b *batch) move(ctx context.Context, moving []*delivery) {
	if len(moving) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	envelopes := make([]handoff.Envelope, len(moving))
	for i, d := range moving {
		if d.envelope != nil {
			envelopes[i] = *d.envelope
		}
		envelopes[i].Born, envelopes[i].History, envelopes[i].Message = d.Born, d.HistoryToWait(), d.Message
		envelopes[i].Suspect = d.suspect
	}
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		moving[i].done = err == nil
		b.reportIf(err, "move to the retry queue", moving[i])
	}
}

func (b *batch) saveRows(ctx context.Context, saving []*delivery) {
	if len(saving) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	rows := make(map[string]ledger.Delivery, len(saving))
	for _, d := range saving {
		row := ledger.Delivery{Receives: d.Deliveries, History: d.History, Suspect: d.suspect && !d.Ran}
		if b.retries {
			row.Ended = d.Ending
		}
		rows[d.record.MessageID] = row
	}
	now := b.Now()
	err := b.Ledger.SaveDeliveries(ctx, rows, now)
	if err != nil {
		b.unrecorded(saving, err, now)
	}
}

// unrecorded picks the waits of messages whose rows could not be written.
func (b *batch) unrecorded(unsaved []*delivery, err error, now time.Time) {
	leftStarted := slices.ContainsFunc(unsaved, func(d *delivery) bool { return d.started })
	hung := slices.ContainsFunc(unsaved, func(d *delivery) bool { return d.Abandoned })
	for _, d := range unsaved {
		b.report("save the history", d.Message.ID, err)
		switch {
		case leftStarted && !hung:
			// The start that is still recorded would be charged as a crash. Coming
			// back at once spends a receive while that run could still be alive,
			// which no crash does, and so clears the message.
			d.Until = now
		case !d.Until.IsZero():
			// With no history the backoff never grows, and would soon use up the
			// receives of the message and its followers. Wait as for any outage.
			d.bePatient(now)
		}
	}
}

// bePatient stretches a wait to suit how long the message has been in trouble.
func (d *delivery) bePatient(now time.Time) {
	if rest := now.Add(retry.OutageBackoff(now.Sub(d.record.FirstReceivedAt()), 0)); d.Until.Before(rest) {
		d.Until = rest
	}
}

func (b *batch) hide(ctx context.Context, hiding []*delivery) {
	now := b.Now()
	hidden := make([]sqsio.Hidden, len(hiding))
	for i, d := range hiding {
		hidden[i] = sqsio.Hidden{ReceiptHandle: b.receiptHandle(d), For: min(d.Until.Sub(now), retry.MaxHide)}
	}
	for i, err := range b.Sender.SQS.Hide(ctx, b.queue.URL, hidden) {
		b.reportIf(err, "set the backoff", hiding[i])
	}
}

func (b *batch) delete(ctx context.Context, deleting []*delivery) {
	handles := make([]string, len(deleting))
	for i, d := range deleting {
		handles[i] = b.receiptHandle(d)
	}
	for i, err := range b.Sender.SQS.Delete(ctx, b.queue.URL, handles) {
		b.reportIf(err, "acknowledge early", deleting[i])
	}
}

func (b *batch) receiptHandle(d *delivery) string {
	if b.receiptHandles == nil {
		b.receiptHandles = sqsio.ReceiptHandles(b.payload)
	}
	if d.Index >= len(b.receiptHandles) {
		return ""
	}
	return b.receiptHandles[d.Index]
}

func (b *batch) reportIf(err error, step string, d *delivery) {
	if err != nil {
		b.report(step, d.Message.ID, err)
	}
}

func those(all []*delivery, keep func(*delivery) bool) []*delivery {
	return slices.DeleteFunc(slices.Clone(all), func(d *delivery) bool { return !keep(d) })
}
