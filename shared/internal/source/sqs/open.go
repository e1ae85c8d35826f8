package sqs

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/retry"
)

// Open implements engine.Batch. A message that it leaves out, and does not
// move, comes back when its visibility timeout ends.
func (b *batch) Open(ctx context.Context, report engine.Report) []*engine.Item {
	b.report = report
	rows, ledgerErr := b.readLedger(ctx)
	now := b.Now()
	items := make([]*engine.Item, 0, len(b.deliveries))
	blocked := map[string]bool{}
	var suspects []*delivery
	for i := range b.deliveries {
		d := &b.deliveries[i]
		b.describe(d, i, now)
		if blocked[d.Lane] {
			continue
		}
		switch {
		case !b.unwrap(ctx, d) || !b.recall(d, rows, ledgerErr, now):
			blocked[d.Lane] = b.fifo
		case d.suspect && b.mayMove():
			suspects = append(suspects, d)
		default:
			if d.suspect {
				d.RecordStart = func(ctx context.Context, start ledger.Start) error {
					err := b.saveStart(ctx, d, start)
					d.started = err == nil
					return err
				}
			}
			items = append(items, &d.Item)
		}
	}
	// Before anything runs, as a fresh message could end the process too.
	b.move(ctx, suspects)
	for _, item := range items {
		// Carried over to this receive, or another's crash would clear this one's.
		if d := &b.deliveries[item.Index]; d.Unfinished != nil {
			b.reportIf(b.saveStart(ctx, d, *d.Unfinished), "keep the recorded start", d)
		}
	}
	return items
}

func (b *batch) readLedger(ctx context.Context) (map[string]ledger.Delivery, error) {
	var redelivered []string
	for i := range b.deliveries {
		if r := b.deliveries[i].record; r.Receives() > 1 {
			redelivered = append(redelivered, r.MessageID)
		}
	}
	return b.Ledger.Deliveries(ctx, redelivered)
}

func (b *batch) describe(d *delivery, index int, now time.Time) {
	d.Index, d.Message, d.Deliveries = index, d.record.Message(), d.record.Receives()
	if b.fifo {
		d.Lane = "group " + d.record.GroupID()
	}
	sent := d.Message.Origin.SentAt
	if sent.IsZero() {
		sent = now
	}
	d.Born = sent
	// A message older than the retention shows that the setting is not the queue's.
	if now.Sub(sent) < b.queue.Retention {
		d.KeptUntil = sent.Add(retry.UsableRetention(b.queue.Retention))
	}
}

// unwrap takes a retry queue's message out of its envelope, and reports
// whether the engine may have it.
func (b *batch) unwrap(ctx context.Context, d *delivery) bool {
	if !b.retries {
		return true
	}
	envelope, err := handoff.Envelope{}, handoff.ErrNotDocument
	if handoff.KindOf(d.record) == handoff.KindEnvelope {
		envelope, err = b.Sender.Spills.OpenEnvelope(ctx, d.record.Body)
	}
	switch {
	case errors.Is(err, handoff.ErrNotDocument):
		d.Refuse("it was sent to the retry queue and is not one of Siding's envelopes", b.Now())
	case err != nil:
		b.report("open the envelope", d.record.MessageID, err)
		return false
	default:
		d.Message, d.Replay, d.Born, d.History = envelope.Message, envelope.Replay, envelope.Born, envelope.History
		d.envelope, d.suspect = &envelope, envelope.Suspect || envelope.History.IsHazard()
	}
	return true
}

// recall gives a redelivered message its history, and reports whether the
// engine may have it.
func (b *batch) recall(d *delivery, rows map[string]ledger.Delivery, ledgerErr error, now time.Time) bool {
	if d.Deliveries == 1 {
		return true
	}
	if ledgerErr != nil {
		// Running it blind could cut a backoff short or crash its neighbours again.
		b.report("read the history", d.Message.ID, ledgerErr)
		return false
	}
	row, found := rows[d.record.MessageID]
	if row.Started != nil && now.Before(row.Started.Until) {
		return false // SQS delivered it twice, and the other run may be alive
	}
	if found {
		d.History = row.History
	}
	// After a crash the very next receive finds the start. See unrecorded.
	if row.Receives == d.Deliveries-1 {
		d.Unfinished = row.Started
	}
	if row.Ended != "" {
		d.Fate, d.Ending = engine.Finished, row.Ended
	}
	// A receive that nobody accounted for was a crash or a throttle. They look
	// the same, so neither is charged, and the message runs alone.
	d.suspect = d.suspect || row.Receives < d.Deliveries-1 || row.Suspect || row.Started != nil || d.History.IsHazard()
	return true
}

func (b *batch) saveStart(ctx context.Context, d *delivery, start ledger.Start) error {
	row := ledger.Delivery{Receives: d.Deliveries, History: d.History, Started: &start}
	return b.Ledger.SaveDeliveries(ctx, map[string]ledger.Delivery{d.record.MessageID: row}, b.Now())
}
