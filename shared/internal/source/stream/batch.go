package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
)

// batch implements engine.Batch.
type batch struct {
	*Source
	records []*Record
	// partitions are those of the records that may run.
	partitions []string
	tracker    engine.Tracker
	// suspect is set if the last batch of one of its partitions never answered.
	suspect bool
	// locksErr is set if the key locks could not be read. Nothing may run then.
	locksErr error
	numbered bool
}

// isSafe reports whether a record may be acknowledged, because it is finished or diverted.
func isSafe(r *Record) bool { return r.State == engine.Finished || r.done }

// mayRun is false for a record that its broker has given up on. Such a record goes only to the DLQ:
// on the retry queue it would be taken for a replay.
func mayRun(r *Record) bool { return r.BrokerVerdict == nil }

func anyRecord(*Record) bool { return true }

// pending returns, in order, the wanted records that may not be acknowledged yet.
func (b *batch) pending(wanted func(*Record) bool) (found []*Record) {
	for _, r := range b.records {
		if !isSafe(r) && wanted(r) {
			found = append(found, r)
		}
	}
	return found
}

// Open implements engine.Batch. Settle diverts the records that it leaves out.
func (b *batch) Open(ctx context.Context, tracker engine.Tracker) []*engine.Delivery {
	b.tracker = tracker
	recalled := b.failed.recall(b.records, b.deps.Now())
	if b.locksErr = b.readLocks(ctx); b.locksErr == nil && recalled {
		b.resendToUnlock()
	}
	for _, r := range b.records {
		r.done = tracker.Restore(&r.Delivery) || r.done
	}
	if b.locksErr != nil {
		b.report("read the key locks", b.locksErr)
		return nil
	}
	if !tracker.Resumed() { // or it would find this invocation's own marker
		var err error
		b.suspect, err = b.crashes.begin(ctx, b.partitions)
		b.report("mark the batch", err)
	}
	if b.suspect {
		return nil
	}
	if b.hasLongDiversion() {
		b.divert(ctx, b.pending(isLocked))
		if b.hasLongDiversion() {
			return nil
		}
	}
	deliveries := make([]*engine.Delivery, 0, len(b.records))
	for _, r := range b.records {
		if !isLocked(r) && !r.done {
			deliveries = append(deliveries, &r.Delivery)
		}
	}
	return deliveries
}

// Settle implements engine.Batch. No record has Isolation, so it is called once and deals with the
// whole batch.
func (b *batch) Settle(ctx context.Context, _ []*engine.Delivery, mayExit bool) {
	if mayExit {
		// Lambda will redeliver the whole batch, and the next process will divert it.
		b.report("mark the batch", b.crashes.markSuspect(ctx, b.partitions))
		return
	}
	if b.locksErr != nil {
		return
	}
	b.divert(ctx, b.pending(mayRun))
	left := b.pending(mayRun)
	for _, r := range left {
		b.tracker.Report("divert to the retry queue", r.Message.ID, r.err)
	}
	if b.suspect && len(left) > 0 {
		return // the marker stays, so that they are suspects when Lambda delivers them again
	}
	b.report("clear the batch's marker", b.crashes.end(ctx, b.partitions))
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
		b.tracker.Report(step, "", err)
	}
}
