package sqs

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Open implements engine.Batch. A message that is marked untouched is left alone, and comes back when its visibility timeout
// ends.
func (b *batch) Open(ctx context.Context, inv engine.Invocation) []*engine.Input {
	b.inv = inv
	rows, ledgerErr := b.readLedger(ctx)
	now := b.Now()
	inputs := make([]*engine.Input, 0, len(b.entries))
	blocked := map[string]bool{}
	for i := range b.entries {
		head := &b.entries[i]
		b.describe(head, i, now)
		opened := !blocked[head.OrderingKey] && b.unwrap(ctx, head)
		if head.untouched = !opened || !b.loadHistory(head, rows, ledgerErr, now); head.untouched {
			blocked[head.OrderingKey] = head.OrderingKey != ""
		}
		for _, d := range head.unfinishedRecords() {
			head.done = head.done || inv.IsDone(d.Index)
			switch {
			case !opened:
				continue
			case d.untouched:
				d.Withheld = engine.UntilTheEnd
			case d.suspect && (b.mayMove() || b.needsNewReceives(d)):
				d.Withheld = engine.AtOnce // move it out first, because a fresh message in this batch could kill the process too
			case d.suspect:
				d.Suspect = b.suspectOf(ctx, d)
			}
			inputs = append(inputs, &d.Input)
		}
	}
	return inputs
}

// In a retry-queue batch, each message that kills the sandbox raises the receive count of all the others. The queue's
// maxReceiveCount allows for that only in batches of up to smallBatch messages.
const smallBatch, maxSuspectReceives = 10, 5

// needsNewReceives reports whether a suspect in a large batch must be sent again as a new message, to
// reset its receive count.
func (b *batch) needsNewReceives(d *entry) bool {
	return len(b.entries) > smallBatch && !b.fifo && d.Receives > maxSuspectReceives && d.unfinished == nil && d.Ended == ""
}

func (b *batch) suspectOf(ctx context.Context, d *entry) *engine.Suspect {
	// Save an unfinished start again, with the current receive count. A start counts only on the next receive, so if another
	// message crashed this batch, the evidence against this message would otherwise be lost.
	if d.unfinished != nil {
		b.reportIf(b.saveStart(ctx, d, *d.unfinished, d.History), "keep the recorded start", d)
	}
	return &engine.Suspect{Unfinished: d.unfinished, RecordStart: func(ctx context.Context, start ledger.Start, h retry.History) error {
		err := b.saveStart(ctx, d, start, h)
		d.started = err == nil
		return err
	}}
}

func (b *batch) readLedger(ctx context.Context) (map[string]ledger.Delivery, error) {
	var redelivered []string
	for i := range b.entries {
		if r := b.entries[i].record; r.Receives() > 1 {
			redelivered = append(redelivered, r.MessageID)
		}
	}
	return b.Ledger.Deliveries(ctx, redelivered)
}

func (b *batch) describe(d *entry, index int, now time.Time) {
	d.Index, d.Message, d.Receives = index, d.record.Message(), d.record.Receives()
	if b.fifo {
		d.OrderingKey = "group " + d.record.GroupID()
	}
	sent := d.Message.Origin.SentAt
	if sent.IsZero() {
		sent = now
	}
	d.Born = sent
	// If the message is older than the retention setting, the queue's real retention must be
	// longer.
	if now.Sub(sent) < b.queue.Retention {
		d.KeptUntil = sent.Add(retry.UsableRetention(b.queue.Retention))
	}
}

// unwrap removes the envelope from a retry-queue message. It reports whether the message may go to the engine.
func (b *batch) unwrap(ctx context.Context, d *entry) bool {
	if !b.retries {
		if err := d.record.Damage(); err != nil {
			d.MarkMalformed("the record is damaged: "+err.Error(), b.Now())
		}
		return true
	}
	envelope, err := handoff.Envelope{}, handoff.ErrNotDocument
	if handoff.KindOf(d.record) == handoff.KindEnvelope {
		envelope, err = b.Sender.Spills.OpenEnvelope(ctx, d.record.Body)
	}
	switch {
	case errors.Is(err, handoff.ErrNotDocument):
		d.MarkMalformed("it was sent to the retry queue and is not one of Siding's envelopes", b.Now())
	case err != nil && !errors.Is(err, handoff.ErrSpillLost):
		b.inv.Report("open the envelope", d.record.MessageID, err)
		return false
	default:
		b.unpack(d, envelope)
	}
	return true
}

// loadHistory gives a redelivered message its history from the ledger. It reports whether the
// message may run.
func (b *batch) loadHistory(head *entry, rows map[string]ledger.Delivery, ledgerErr error, now time.Time) bool {
	if head.Receives == 1 {
		return true
	}
	if ledgerErr != nil {
		// Without its history, the message could run before its backoff ends, or crash the rest of its batch again.
		b.inv.Report("read the history", head.Message.ID, ledgerErr)
		return false
	}
	row, found := rows[head.record.MessageID]
	// If the row has the current receive count, an earlier worker of this invocation wrote it.
	ownRow := b.inv.Resumed() && row.Receives == head.Receives
	if row.Started != nil && now.Before(row.Started.Until) && !ownRow {
		return false // SQS delivered it twice, and the other run may still be in progress
	}
	// If an earlier receive left no row, that invocation crashed or was throttled. The two cases look the same, so no attempt is
	// spent, and the message runs alone.
	suspect := row.Receives < head.Receives-1 || row.Suspect || row.Started != nil
	for _, record := range head.pack {
		record.suspect = record.suspect || suspect
	}
	head.finishedBefore = min(row.Finished, max(len(head.pack)-1, 0))
	current := head.unfinishedRecords()[0]
	if found {
		current.History = row.History
	}
	// A start counts as a crash only on the very next receive. See waitWithoutRows.
	if row.Receives == current.Receives-1 {
		current.unfinished = row.Started
	}
	current.Ended = row.Ended
	current.suspect = current.suspect || suspect || current.History.HasLostSandbox()
	return true
}

func (b *batch) saveStart(ctx context.Context, d *entry, start ledger.Start, h retry.History) error {
	row := ledger.Delivery{Receives: d.Receives, Finished: d.place, History: h, Started: &start}
	return b.Ledger.SaveDeliveries(ctx, map[string]ledger.Delivery{d.record.MessageID: row}, b.Now())
}
