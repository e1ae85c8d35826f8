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

// Open implements engine.Batch. A message that is neither returned nor moved comes back when its
// visibility timeout ends.
func (b *batch) Open(ctx context.Context, tracker engine.Tracker) []*engine.Delivery {
	b.tracker = tracker
	rows, ledgerErr := b.readLedger(ctx)
	now := b.Now()
	deliveries := make([]*engine.Delivery, 0, len(b.entries))
	blocked := map[string]bool{}
	var suspects []*entry
	for i := range b.entries {
		head := &b.entries[i]
		b.describe(head, i, now)
		opened := !blocked[head.OrderingKey] && b.unwrap(ctx, head)
		loaded := opened && b.loadHistory(head, rows, ledgerErr, now)
		entries := head.pack
		if entries == nil {
			entries = []*entry{head}
		}
		for _, d := range entries {
			if d.State == engine.Finished && d.Ending == "" {
				continue // an earlier receive finished this record of a pack
			}
			switch d.done = tracker.Restore(&d.Delivery); {
			case d.done:
			case blocked[d.OrderingKey] || (!loaded && (!opened || d.State != engine.Finished)):
				blocked[d.OrderingKey] = d.OrderingKey != ""
			case d.suspect && b.mayMove() && !d.Ran():
				suspects = append(suspects, d)
			default:
				if d.suspect {
					d.Isolation = b.isolationOf(d)
				}
				deliveries = append(deliveries, &d.Delivery)
			}
		}
	}
	// Suspects move before anything runs, as a fresh message could end the process too.
	b.move(ctx, suspects)
	for _, own := range deliveries {
		// Record the start again under this receive. Otherwise a neighbour's crash would erase the
		// evidence of this message's.
		if d := b.entryOf(own); d.unfinished != nil {
			b.reportIf(b.saveStart(ctx, d, *d.unfinished), "keep the recorded start", d)
		}
	}
	return deliveries
}

func (b *batch) isolationOf(d *entry) *engine.Isolation {
	return &engine.Isolation{Unfinished: d.unfinished, RecordStart: func(ctx context.Context, start ledger.Start) error {
		err := b.saveStart(ctx, d, start)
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

// unwrap takes a message from the retry queue out of its envelope. It reports whether the message
// may go to the engine.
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
		b.tracker.Report("open the envelope", d.record.MessageID, err)
		return false
	default:
		b.unpack(d, envelope)
		if err != nil {
			d.MarkLost(err)
		}
	}
	return true
}

// loadHistory gives a redelivered message its history from the ledger. It reports whether the
// message may go to the engine.
func (b *batch) loadHistory(d *entry, rows map[string]ledger.Delivery, ledgerErr error, now time.Time) bool {
	if d.Receives == 1 {
		return true
	}
	if ledgerErr != nil {
		// Without its history it could run before its backoff ends, or crash its neighbours again.
		b.tracker.Report("read the history", d.Message.ID, ledgerErr)
		return false
	}
	row, found := rows[d.record.MessageID]
	// A row for this very receive is from an earlier worker of this invocation.
	ownRow := b.tracker.Resumed() && row.Receives == d.Receives
	if row.Started != nil && now.Before(row.Started.Until) && !ownRow {
		return false // SQS delivered it twice, and the other run may be alive
	}
	// A receive with no row was lost to a crash or a throttle. The two look the same, so no
	// attempt is spent, and the message runs alone.
	suspect := row.Receives < d.Receives-1 || row.Suspect || row.Started != nil
	for i, record := range d.pack {
		record.suspect = record.suspect || suspect
		if i < row.Finished {
			record.State = engine.Finished
		}
	}
	d = d.current()
	if found {
		d.History = row.History
	}
	// A start counts as a crash only on the very next receive. See waitWithoutRows.
	if row.Receives == d.Receives-1 {
		d.unfinished = row.Started
	}
	if row.Ended != "" {
		d.State, d.Ending = engine.Finished, row.Ended
	}
	d.suspect = d.suspect || suspect || d.History.HasLostSandbox()
	return true
}

func (b *batch) saveStart(ctx context.Context, d *entry, start ledger.Start) error {
	row := ledger.Delivery{Receives: d.Receives, Finished: d.place, History: d.History, Started: &start}
	return b.Ledger.SaveDeliveries(ctx, map[string]ledger.Delivery{d.record.MessageID: row}, b.Now())
}
