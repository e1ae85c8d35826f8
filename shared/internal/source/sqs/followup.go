package sqs

import (
	"context"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// needsFollowUp reports whether a finished message needs one more ledger write: the outcome of its
// replay, or the release of its key lock.
func needsFollowUp(d *entry) bool {
	return d.isFinished() && d.envelope != nil && (d.Replay > 0 || d.envelope.KeyLock != ledger.KeyLock{})
}

// keepLocked is called when rows could not be saved. A message with no row may run again, so it must not release its key's lock
// yet. keepLocked leaves each such message on the queue, along with its key's later messages.
func (b *batch) keepLocked(settling []*entry) {
	kept := map[string]bool{}
	for _, d := range settling {
		if d.isFinished() && d.envelope != nil && (kept[d.OrderingKey] || d.envelope.KeyLock != ledger.KeyLock{}) {
			kept[d.OrderingKey], d.done = true, false
			d.backOffAsForOutage(b.Now())
		}
	}
}

// followUp records replays' outcomes and releases key locks. If a write fails, its message stays on the queue. The message's row
// shows that it has ended, so the next delivery repeats the write without running the handler.
func (b *batch) followUp(ctx context.Context, finished []*entry) {
	if len(finished) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	keepIf := func(err error, step string, entries ...*entry) {
		for _, d := range entries {
			if b.reportIf(err, step, d); err != nil {
				d.done = false
				d.backOffAsForOutage(b.Now())
			}
		}
	}
	var replays []*entry
	var outcomes []ledger.Outcome
	// Only the envelope with a key's highest ticket can release the key's lock.
	releasing := map[ledger.KeyLock]*entry{}
	for _, d := range finished {
		if d.Replay > 0 {
			replays, outcomes = append(replays, d), append(outcomes, b.outcomeOf(d))
			continue
		}
		key := ledger.KeyLock{Scope: d.envelope.KeyLock.Scope, Key: d.envelope.KeyLock.Key}
		if other := releasing[key]; other == nil || other.envelope.KeyLock.Ticket <= d.envelope.KeyLock.Ticket {
			releasing[key] = d
		}
	}
	var writes sync.WaitGroup
	for _, d := range releasing {
		writes.Go(func() { keepIf(b.Ledger.Release(ctx, d.envelope.KeyLock), "release the key", d) })
	}
	if len(outcomes) > 0 {
		keepIf(b.Ledger.SaveOutcome(ctx, outcomes...), "record the replay's outcome", replays...)
	}
	writes.Wait()
}

// reportHeldReplays records which replayed messages are held, for the replay commands that are waiting
// on them. If the write fails, those commands only wait longer.
func (b *batch) reportHeldReplays(ctx context.Context, settling []*entry) {
	var held map[ledger.Replayed]string
	for _, d := range settling {
		if d.Replay > 0 && d.settlement != nil && d.settlement.Fate.Held {
			if held == nil {
				held = map[ledger.Replayed]string{}
			}
			held[ledger.Replayed{ID: d.Message.ID, Replay: d.Replay}] = letter.CauseID(d.settlement.History.Last().ToCause())
		}
	}
	if held != nil {
		ctx, cancel := awsdeps.WithHalfDeadline(ctx)
		defer cancel()
		if err := b.Ledger.SaveHeld(ctx, held, b.Now()); err != nil {
			b.inv.Report("record that a replay is held", "", err)
		}
	}
}

func (b *batch) outcomeOf(d *entry) ledger.Outcome {
	outcome := ledger.Outcome{ID: d.Message.ID, Replay: d.Replay, Ending: d.settlement.Ending(), At: b.Now().UTC()}
	if outcome.Ending != ledger.Handled {
		outcome.Cause = d.settlement.History.Last().ToCause()
	}
	return outcome
}
