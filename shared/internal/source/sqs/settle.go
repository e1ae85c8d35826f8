package sqs

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

// Settle implements engine.Batch. No failure here loses a message. A message that is not done is delivered again, and at worst it
// is late and treated as a suspect.
func (b *batch) Settle(ctx context.Context, settlements []engine.Settlement, when engine.Moment) (done []bool) {
	for i := range settlements {
		d := b.entryOf(settlements[i].Input)
		d.settlement, d.until = &settlements[i], settlements[i].Fate.Until
	}
	all := make([]*entry, 0, len(settlements))
	for i, s := range settlements {
		d := b.entryOf(s.Input)
		if d.pack != nil && i > 0 && b.entryOf(settlements[i-1].Input).received == d.received {
			continue // a pack's records are adjacent, and the first one has already covered their SQS message
		}
		if d = d.current(); d.isFinished() || !d.untouched {
			d.done, all = d.isFinished(), append(all, d)
		}
	}
	b.sendToRetryQueue(ctx, filter(all, b.shouldMove))
	// Rows are saved before visibility is set. Otherwise a short wait could end before its row exists.
	if !b.saveRows(ctx, filter(all, needsRow)) {
		b.keepLocked(all)
	}
	b.followUp(ctx, filter(all, func(d *entry) bool { return d.done && needsFollowUp(d) }))
	b.reportHeldReplays(ctx, all)
	b.hide(ctx, filter(all, func(d *entry) bool { return !d.done && !d.until.IsZero() }))
	if when != engine.BeforeAnswer {
		b.delete(ctx, filter(all, func(d *entry) bool { return d.done }))
	}
	b.saveTallies(ctx, all)
	done = make([]bool, len(settlements))
	for i, s := range settlements {
		done[i] = b.entryOf(s.Input).done
	}
	return done
}

// longestInFlight is the longest that a message waits in a standard queue by staying hidden. SQS limits how many of a queue's
// messages are in flight. A hidden message counts towards that limit, and a delayed message does not.
const longestInFlight = 5 * time.Second

// shouldMove reports whether an unfinished message goes to the retry queue instead of waiting in place. Moving also resets the
// receive count. Otherwise a message that is often handed back for lack of time could reach maxReceiveCount.
func (b *batch) shouldMove(d *entry) bool {
	if d.OrderingKey != "" {
		return false
	}
	switch d.settlement.Fate.Action {
	case retry.Requeue:
		return true
	case retry.HandBack:
		return d.Withheld == engine.AtOnce || (d.Receives > 1 && !d.until.IsZero())
	case retry.Wait:
		delayed := !b.retries && len(d.settlement.History.Runs) == 0 && !d.until.IsZero()
		return delayed || d.until.Sub(b.Now()) > longestInFlight
	default:
		return false
	}
}

// needsRow reports whether a message's state must be saved. A finished suspect needs a row too, to clear its recorded start.
// Otherwise, if the acknowledgement were lost, the start would look like a crash.
func needsRow(d *entry) bool {
	return !d.done || d.Suspect != nil || needsFollowUp(d)
}

// state returns a record's history, and whether the record is still suspected of causing a crash.
func (d *entry) state() (_ retry.History, suspect bool) {
	if d.settlement == nil {
		return d.History, d.suspect
	}
	return *d.settlement.History, d.settlement.Uncleared || d.Withheld == engine.AtOnce
}

// sendToRetryQueue moves messages to the retry queue, and marks each as done if it was sent.
func (b *batch) sendToRetryQueue(ctx context.Context, moving []*entry) {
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
		envelopes[i].Born, envelopes[i].Message = d.Born, d.Message
		envelopes[i].History, envelopes[i].Suspect = d.state()
	}
	for i, err := range b.Sender.SendEnvelopes(ctx, envelopes, b.Now()) {
		moving[i].done = err == nil
		b.reportIf(err, "move to the retry queue", moving[i])
	}
}

func (b *batch) saveRows(ctx context.Context, saving []*entry) (saved bool) {
	if len(saving) == 0 {
		return true
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	rows := make(map[string]ledger.Delivery, len(saving))
	for _, d := range saving {
		row := ledger.Delivery{Receives: d.Receives, Finished: d.place}
		if row.History, row.Suspect = d.state(); b.retries && d.isFinished() {
			row.Ended = d.settlement.Ending()
		}
		rows[d.record.MessageID] = row
	}
	now := b.Now()
	err := b.Ledger.SaveDeliveries(ctx, rows, now)
	if err != nil {
		b.waitWithoutRows(saving, err, now)
	}
	return err == nil
}

// waitWithoutRows sets the waits of messages whose rows could not be written.
func (b *batch) waitWithoutRows(unsaved []*entry, err error, now time.Time) {
	leftStarted := slices.ContainsFunc(unsaved, func(d *entry) bool { return d.started })
	hung := slices.ContainsFunc(unsaved, func(d *entry) bool { return d.settlement != nil && d.settlement.Hung })
	for _, d := range unsaved {
		b.inv.Report("save the history", d.Message.ID, err)
		switch {
		case d.settlement == nil: // it has yet to run, so it must stay hidden
		case leftStarted && !hung:
			// The run's start is still in the ledger, and the next receive would take it for a crash. To
			// avoid that, bring the message back at once. That receive runs nothing, because the
			// recorded run could still be alive. Later receives do not count the start as a crash.
			d.until = now
		case !d.until.IsZero():
			// With no saved history the backoff never grows, so this message and those behind it would soon reach
			// maxReceiveCount. Use the outage backoff instead.
			d.backOffAsForOutage(now)
		}
	}
}

// backOffAsForOutage lengthens a wait in proportion to the time since the message was first
// received.
func (d *entry) backOffAsForOutage(now time.Time) {
	if rest := now.Add(retry.OutageBackoff(now.Sub(d.record.FirstReceivedAt()), 0)); d.until.Before(rest) {
		d.until = rest
	}
}

func (b *batch) hide(ctx context.Context, hiding []*entry) {
	now := b.Now()
	hidden := make([]sqsio.Hidden, len(hiding))
	for i, d := range hiding {
		hidden[i] = sqsio.Hidden{ReceiptHandle: b.receiptHandle(d), For: min(d.until.Sub(now), retry.MaxHide)}
	}
	for i, err := range b.Sender.SQS.Hide(ctx, b.queue.URL, hidden) {
		b.reportIf(err, "set the backoff", hiding[i])
	}
}

func (b *batch) delete(ctx context.Context, deleting []*entry) {
	handles := make([]string, len(deleting))
	for i, d := range deleting {
		handles[i] = b.receiptHandle(d)
	}
	for i, err := range b.Sender.SQS.Delete(ctx, b.queue.URL, handles) {
		b.reportIf(err, "acknowledge early", deleting[i])
	}
}

func (b *batch) receiptHandle(d *entry) string {
	if b.receiptHandles == nil {
		b.receiptHandles = sqsio.ReceiptHandles(b.payload)
	}
	if d.position >= len(b.receiptHandles) {
		return ""
	}
	return b.receiptHandles[d.position]
}

func (b *batch) reportIf(err error, step string, d *entry) {
	if err != nil {
		b.inv.Report(step, d.Message.ID, err)
	}
}

func filter(all []*entry, keep func(*entry) bool) (kept []*entry) {
	for _, d := range all {
		if keep(d) {
			kept = append(kept, d)
		}
	}
	return kept
}
