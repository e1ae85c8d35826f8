// Package kafka is the source for MSK and self-managed Kafka.
//
// A partition cannot skip a record and come back to it, so every unfinished record is diverted to
// the retry queue before the batch is answered. An ordered consumer first puts a hold on the
// record's key. Later records with that key are diverted too, until the hold is released.
package kafka

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
	"github.com/siding-dlq/siding/shared/settings"
)

const parallelCalls = 16

// Source implements engine.Source.
type Source struct {
	settings.Kafka
	source.Deps
	Crashes *crashwatch.Watch

	progress progress
}

// Parse implements engine.Source.
func (s *Source) Parse(payload []byte) (engine.Batch, error) {
	records, err := ParseEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("not a Kafka event: %w", err)
	}
	if s.progress == nil {
		s.progress = progress{}
	}
	b := &batch{Source: s, entries: make([]entry, len(records))}
	now := s.Now()
	for i := range records {
		d, r := &b.entries[i], records[i]
		// Born is now and not the record's timestamp, which is old during a backfill.
		d.Record, r.Index, r.Born, r.KeptUntil = r, i, now, s.Sender.KeptUntil(now)
		if s.Ordered && r.Message.Key != "" {
			d.OrderingKey = r.Stream + " " + r.Message.Key
		}
		if r.Damage != nil {
			d.MarkMalformed("the record is damaged: "+r.Damage.Error(), now)
		}
		if i == 0 || r.Stream != records[i-1].Stream {
			b.streams = append(b.streams, r.Stream)
		}
	}
	return b, nil
}

type batch struct {
	*Source
	entries []entry
	streams []string
	tracker engine.Tracker
	// suspect is set if the last batch of one of its streams never answered.
	suspect bool
	// holdsErr is set if the holds could not be read. Nothing may run then.
	holdsErr error
}

// entry is a record with its state.
type entry struct {
	*Record
	// held is the hold on the record's key. Its ticket is zero if there is none.
	held ledger.LockedKey
	// sentTicket is the ticket that the record will release, or zero.
	sentTicket int64
	// diverted is set once the record is in the retry queue or needs nothing more. err is why it
	// could not be sent.
	diverted bool
	err      error
}

// committable reports whether the record's offset may be committed.
func (d *entry) committable() bool { return d.State == engine.Finished || d.diverted }

// uncommittable returns, in order, the wanted records that are neither finished nor diverted.
func (b *batch) uncommittable(wanted func(*entry) bool) (found []*entry) {
	for i := range b.entries {
		if d := &b.entries[i]; !d.committable() && wanted(d) {
			found = append(found, d)
		}
	}
	return found
}

func anyRecord(*entry) bool { return true }

func isHeld(d *entry) bool { return d.held.Ticket != 0 }

// Open implements engine.Batch. Settle diverts the records that it leaves out.
func (b *batch) Open(ctx context.Context, tracker engine.Tracker) []*engine.Delivery {
	b.tracker = tracker
	for i := range b.entries {
		b.entries[i].diverted = tracker.Restore(&b.entries[i].Delivery)
	}
	first := b.entries[0].Message.ID
	if b.holdsErr = b.readHolds(ctx); b.holdsErr != nil {
		tracker.Report("read the held keys", first, b.holdsErr)
		return nil
	}
	if !tracker.Resumed() { // or it would find this invocation's own marker
		var err error
		if b.suspect, err = b.Crashes.Begin(ctx, b.streams); err != nil {
			tracker.Report("mark the batch", first, err)
		}
	}
	b.progress.resume(b.entries, b.Now())
	if b.suspect {
		return nil
	}
	if b.hasLongDiversion() {
		b.divert(ctx, b.uncommittable(isHeld))
		if b.hasLongDiversion() {
			return nil
		}
	}
	deliveries := make([]*engine.Delivery, 0, len(b.entries))
	for i := range b.entries {
		if d := &b.entries[i]; d.held.Ticket == 0 && !d.diverted {
			deliveries = append(deliveries, &d.Delivery)
		}
	}
	return deliveries
}

// hasLongDiversion reports whether a held key has so many records in the batch that they must be
// diverted before any handler runs. Each envelope takes a call of its own.
func (b *batch) hasLongDiversion() bool {
	fitsInTheReserve := 100 * max(b.Sender.Queues.Pack, 1)
	depth := map[string]int{}
	for _, d := range b.uncommittable(isHeld) {
		if depth[d.OrderingKey]++; depth[d.OrderingKey] > fitsInTheReserve {
			return true
		}
	}
	return false
}

func (b *batch) readHolds(ctx context.Context) error {
	keyed := map[string][]*entry{}
	for i := range b.entries {
		if d := &b.entries[i]; d.OrderingKey != "" {
			keyed[d.Stream] = append(keyed[d.Stream], d)
		}
	}
	var reads errgroup.Group
	reads.SetLimit(parallelCalls)
	for stream, entries := range keyed {
		reads.Go(func() error {
			keys := make([]string, len(entries))
			for i, d := range entries {
				keys[i] = d.Message.Key
			}
			holds, err := b.Ledger.LockedKeys(ctx, stream, keys)
			if len(holds) > 0 {
				for _, d := range entries {
					d.held = holds[ledger.HashKey(d.Message.Key)]
				}
			}
			return err
		})
	}
	return reads.Wait()
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	if b.holdsErr != nil {
		b.progress.remember(b.entries, b.Now())
		return nil, fmt.Errorf("nothing was run, as the held keys are unknown: %w", b.holdsErr)
	}
	var left []*Record
	for _, d := range b.uncommittable(anyRecord) {
		// An on-demand mapping would commit a listed record, and AWS does not say
		// that a provisioned one retries it before the rest of its key.
		if !b.Provisioned || d.OrderingKey != "" {
			b.progress.remember(b.entries, b.Now())
			return nil, fmt.Errorf("the batch must be retried, as record %s did not reach the retry queue: %w", d.Message.ID, d.err)
		}
		left = append(left, d.Record)
	}
	b.progress.forget(b.entries)
	return Response(left)
}
