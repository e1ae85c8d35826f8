package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// batch implements engine.Batch.
type batch struct {
	*Source
	records []*Record
	markers markers
	inv     engine.Invocation
	// suspect is set if the previous batch from one of this batch's partitions never answered.
	suspect bool
	// locksErr is set if the key locks could not be read. Nothing may run then.
	locksErr error
}

// mayRun is false for a record that its broker has given up on. Such a record goes only to the DLQ, because on the retry queue it
// would be mistaken for a replay.
func mayRun(r *Record) bool { return r.Rejection == nil }

func anyRecord(*Record) bool { return true }

// pending returns, in order, the records that are not done and that match the wanted function.
func (b *batch) pending(wanted func(*Record) bool) (found []*Record) {
	for _, r := range b.records {
		if !r.done && wanted(r) {
			found = append(found, r)
		}
	}
	return found
}

// Open implements engine.Batch.
func (b *batch) Open(ctx context.Context, inv engine.Invocation) []*engine.Input {
	b.inv = inv
	born := inv.Began() // a record's own timestamp is not used, because it is old during a backfill
	for _, r := range b.records {
		r.Born = born
	}
	recalled := b.failed.recall(b.records, b.deps.Now())
	if b.locksErr = b.readLocks(ctx); b.locksErr == nil && recalled {
		b.resendToUnlock()
	}
	b.report("read the key locks", b.locksErr)
	if b.locksErr == nil && !inv.Resumed() { // a resumed invocation would find its own marker
		var err error
		b.suspect, err = b.crashes.begin(ctx, b.markers)
		b.report("mark the batch", err)
	}
	whenLocked := engine.UntilTheEnd
	if b.hasLongDiversion() {
		whenLocked = engine.AtOnce
	}
	inputs := make([]*engine.Input, 0, len(b.records))
	for _, r := range b.records {
		switch {
		case r.done: // an earlier delivery finished it; tell the engine, so that the journal records this for a new worker
			r.Ended = ledger.Parked
		case b.suspect || b.locksErr != nil:
			r.Withheld = engine.UntilTheEnd
		case isLocked(r):
			r.Withheld = whenLocked
		}
		r.done, inputs = inv.IsDone(r.Index), append(inputs, &r.Input)
	}
	return inputs
}

// Settle implements engine.Batch.
func (b *batch) Settle(ctx context.Context, settlements []engine.Settlement, when engine.Moment) (done []bool) {
	for i := range settlements {
		r := b.records[settlements[i].Index]
		r.settlement, r.done = &settlements[i], settlements[i].Fate.Finishes()
	}
	switch {
	case when == engine.BeforeExit: // Lambda will redeliver the whole batch, and the next process will divert it
		b.report("mark the batch", b.crashes.markSuspect(ctx, b.markers.all))
		return nil
	case when == engine.Early:
		b.divert(ctx, b.pending(func(r *Record) bool { return r.settlement != nil }))
	case b.locksErr == nil:
		b.divertRest(ctx)
	}
	done = make([]bool, len(settlements))
	for i, s := range settlements {
		done[i] = b.records[s.Index].done
	}
	return done
}

// divertRest diverts every unfinished record, and then clears the batch's crash marker.
func (b *batch) divertRest(ctx context.Context) {
	b.divert(ctx, b.pending(mayRun))
	left := b.pending(mayRun)
	for _, r := range left {
		b.inv.Report("divert to the retry queue", r.Message.ID, r.err)
	}
	if b.suspect && len(left) > 0 {
		return // keep the marker, so that these records are suspects when Lambda delivers them again
	}
	b.report("clear the batch's marker", b.crashes.end(ctx, b.markers))
}

// Answer implements engine.Batch.
func (b *batch) Answer() ([]byte, error) {
	left := b.pending(anyRecord)
	if len(left) > 0 || b.locksErr != nil {
		b.failed.remember(b.records, b.deps.Now())
	}
	if b.locksErr != nil {
		return nil, fmt.Errorf("nothing was run, as the key locks are unknown: %w", b.locksErr)
	}
	if response, ok := b.config.Respond(left); ok {
		return response, nil
	}
	if i := slices.IndexFunc(left, mayRun); i >= 0 {
		return nil, fmt.Errorf("the batch must be retried, as record %q did not reach the retry queue: %w", left[i].Message.ID, left[i].err)
	}
	return nil, fmt.Errorf("the batch must be retried, as record %q did not reach the DLQ", left[0].Message.ID)
}

// report logs a step that failed for the whole batch, unless err is nil.
func (b *batch) report(step string, err error) {
	if err != nil {
		b.inv.Report(step, "", err)
	}
}
