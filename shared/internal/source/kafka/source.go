// Package kafka is the source for MSK and self-managed Kafka.
//
// A partition cannot skip a record and come back to it, so every unfinished
// record is diverted to the retry queue before the batch is answered. For an
// ordered consumer its key is held first, and the key's later records follow
// it there until the hold is released.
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
	b := &batch{Source: s, streams: crashwatch.Streams{}, deliveries: make([]delivery, len(records))}
	now := s.Now()
	for i := range records {
		d, r := &b.deliveries[i], &records[i]
		// Born is not the record's timestamp, which is old in any backfill.
		d.record, d.Index, d.Message, d.Born, d.KeptUntil = r, i, r.Message, now, s.Sender.KeptUntil(now)
		if s.Ordered && r.Message.Key != "" {
			d.Lane = r.Stream + " " + r.Message.Key
		}
		if r.Damage != nil {
			d.Refuse("the record is damaged: "+r.Damage.Error(), now)
		}
		b.streams[r.Stream] = append(b.streams[r.Stream], &d.Item)
	}
	return b, nil
}

type batch struct {
	*Source
	deliveries []delivery
	streams    crashwatch.Streams
	report     engine.Report
	// suspect is set if the last batch of one of its streams never answered.
	suspect bool
	// blind is why it is not known which keys are held. Nothing may run then.
	blind error
}

// delivery is a record and what the engine makes of it.
type delivery struct {
	engine.Item
	record *Record
	// ticket is that of the hold on its key, and carried that in its envelope, or 0.
	ticket, carried int64
	// diverted is set once it is in the retry queue or known to need nothing
	// more, and err if it could not be sent.
	diverted bool
	err      error
}

// passed reports whether the record's offset may be committed.
func (d *delivery) passed() bool { return d.Fate == engine.Finished || d.diverted }

// unpassed returns, in order, the records that are wanted and have yet to be passed.
func (b *batch) unpassed(wanted func(*delivery) bool) (found []*delivery) {
	for i := range b.deliveries {
		if d := &b.deliveries[i]; !d.passed() && wanted(d) {
			found = append(found, d)
		}
	}
	return found
}

func anyRecord(*delivery) bool { return true }

func isHeld(d *delivery) bool { return d.ticket != 0 }

// Open implements engine.Batch. Settle diverts the records that it leaves out.
func (b *batch) Open(ctx context.Context, report engine.Report) []*engine.Item {
	b.report = report
	first := b.deliveries[0].Message.ID
	if b.blind = b.readHolds(ctx); b.blind != nil {
		report("read the held keys", first, b.blind)
		return nil
	}
	var err error
	if b.suspect, err = b.Crashes.Begin(ctx, b.streams); err != nil {
		report("mark the batch", first, err)
	}
	b.progress.resume(b.deliveries)
	if b.suspect {
		return nil
	}
	if b.hasLongDiversion() {
		b.divert(ctx, b.unpassed(isHeld))
		if b.hasLongDiversion() {
			return nil
		}
	}
	items := make([]*engine.Item, 0, len(b.deliveries))
	for i := range b.deliveries {
		if d := &b.deliveries[i]; d.ticket == 0 && !d.diverted {
			items = append(items, &d.Item)
		}
	}
	return items
}

// hasLongDiversion reports whether a held key has so many records here that
// diverting them, a call for each, cannot wait until the handlers have run.
func (b *batch) hasLongDiversion() bool {
	const fitsInTheReserve = 100
	depth := map[string]int{}
	for _, d := range b.unpassed(isHeld) {
		if depth[d.Lane]++; depth[d.Lane] > fitsInTheReserve {
			return true
		}
	}
	return false
}

func (b *batch) readHolds(ctx context.Context) error {
	keyed := map[string][]*delivery{}
	for i := range b.deliveries {
		if d := &b.deliveries[i]; d.Lane != "" {
			keyed[d.record.Stream] = append(keyed[d.record.Stream], d)
		}
	}
	var reads errgroup.Group
	reads.SetLimit(parallelCalls)
	for stream, deliveries := range keyed {
		reads.Go(func() error {
			keys := make([]string, len(deliveries))
			for i, d := range deliveries {
				keys[i] = d.Message.Key
			}
			tickets, err := b.Ledger.Tickets(ctx, stream, keys)
			if len(tickets) > 0 {
				for _, d := range deliveries {
					d.ticket = tickets[ledger.HoldKey(d.Message.Key)]
				}
			}
			return err
		})
	}
	return reads.Wait()
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	if b.blind != nil {
		return nil, fmt.Errorf("nothing was run, as the held keys are unknown: %w", b.blind)
	}
	b.progress = nil
	var left []*Record
	for _, d := range b.unpassed(anyRecord) {
		// An on-demand mapping would commit a listed record, and AWS does not say
		// that a provisioned one retries it before the rest of its key.
		if !b.Provisioned || d.Lane != "" {
			b.progress = progressOf(b.deliveries)
			return nil, fmt.Errorf("the batch must be retried, as record %s did not reach the retry queue: %w", d.Message.ID, d.err)
		}
		left = append(left, d.record)
	}
	return Response(left)
}
