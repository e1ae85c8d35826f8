package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Handling.Reserve, at the end of an invocation, is divided up: a quarter for a
// timed-out handler to return, a tenth to answer, and the rest for hand-offs.
const (
	graceShare  = 4
	answerShare = 10
	maxGrace    = time.Second
)

// timeToReplace is how much time a new worker is trusted to start and settle a batch in. With
// less left, a worker with a hung handler settles before it exits.
const timeToReplace = 2 * time.Second

// process runs the batch's messages and settles every one of them.
func (inv *invocation) process(ctx context.Context) {
	handling := inv.Settings.Handling
	inv.handlerCtx, inv.handOffCtx = ctx, context.WithoutCancel(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		inv.lastStart = deadline.Add(-handling.Reserve - handling.Timeout)
		var cancel context.CancelFunc
		inv.handOffCtx, cancel = context.WithDeadline(inv.handOffCtx, deadline.Add(-handling.Reserve/answerShare))
		defer cancel()
	}
	inv.open()

	if inv.Brake != nil {
		inv.Brake.Begin()
	}
	// The batch runs in rounds. A group stops for the round when it needs the brake's
	// decision, or comes to a message that must run alone.
	for groups := groupsOf(inv.deliveries); len(groups) > 0; {
		groups = inv.runConcurrently(groups)
		inv.applyBrake(groups)
		groups = inv.runIsolated(groups)
	}
	inv.applyBrake(nil) // for any success in the last isolated runs
	if inv.mustExit.Load() {
		if deadline, ok := ctx.Deadline(); inv.journal != nil && (!ok || time.Until(deadline) > timeToReplace) {
			return // the next worker goes on from here
		}
		inv.delayHung()
	}
	inv.settleRest()
}

// open loads the deliveries, and charges the crashes that the source found.
func (inv *invocation) open() {
	ctx := inv.handOffCtx
	// A slow ledger may use only half of the spare time, so that fresh messages still run.
	if !inv.lastStart.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(inv.lastStart), inv.Settings.Handling.Reserve)/2)
		defer cancel()
	}
	inv.deliveries = inv.batch.Open(ctx, inv)
	if inv.Resumed() {
		inv.traceWorkerCrash()
	}
	for _, d := range inv.deliveries {
		if d.Isolation != nil {
			inv.suspects = append(inv.suspects, d)
			if d.Isolation.Unfinished != nil && !d.Ran() {
				inv.chargeLostSandbox(d, *d.Isolation.Unfinished)
			}
		}
		inv.applyTiming(d)
	}
	if inv.StrictOrder != nil {
		inv.loadBlocks(ctx)
	}
}

// runGroup takes a group's deliveries in order, until one is left unfinished. If it comes to
// one that needs the brake or the other mode, it stops and returns the rest of the group.
func (inv *invocation) runGroup(group orderingGroup, on *guard, isolated bool) (rest orderingGroup) {
	for i, d := range group {
		if d.key != nil && !d.isDecided() && !d.Ran() && !d.progress.has(settled) {
			inv.checkBlock(group[i:])
		}
		if !d.isDecided() && !d.Abandoned && !d.progress.has(settled) {
			switch verdict := inv.decide(d); {
			case verdict.Action != retry.Run:
				inv.apply(d, verdict)
			case inv.waitsForBrake(d) || inv.mustRunAlone(d) != isolated:
				return group[i:]
			default:
				inv.run(d, on, isolated)
			}
		}
		if d.failure != nil {
			if !isolated {
				return group[i:]
			}
			inv.applyBrake([]orderingGroup{group[i:]})
		}
		if d.key != nil && !d.progress.has(settled) {
			inv.updateBlock(d)
		}
		if d.State == pendingDeadLetter && i+1 < len(group) {
			inv.sendLetters(inv.handOffCtx, group[i:i+1]) // the rest may run only once the letter is durable
		}
		if d.State != Finished {
			group[i:].blockFollowers()
			break
		}
	}
	return nil
}

// run runs a delivery once, if it may start, and sets its state.
func (inv *invocation) run(d *Delivery, on *guard, isolated bool) {
	if d.progress.has(settling) || !inv.canRunMore() || (isolated && !inv.prepareIsolatedRun(d)) {
		d.Until = inv.Now()
		return
	}
	result := inv.call(d, on, isolated)
	switch result.Outcome {
	case letter.OutcomeBusy: // the handler did not run, so this is no part of the history
		d.History = retry.Hold(d.History, inv.Now(), time.Time{}, inv.Rand())
		inv.update(d, ran, running)
		inv.apply(d, inv.decide(d))
		return
	case letter.OutcomeDuplicate:
		inv.metrics.Add(settings.MetricDuplicates, 1)
		fallthrough
	case letter.OutcomeSkipped: // neither says whether a dependency is up
		inv.update(d, skipped, 0)
		inv.finish(d, ledger.Handled)
		return
	case letter.OutcomeHandled:
		inv.noteSuccess(d)
		inv.finish(d, ledger.Handled)
		return
	}
	before := d.History
	inv.record(d, result, inv.Now())
	// A handler that returns RetryAfter has chosen to spend an attempt, so the brake leaves it alone.
	postponed := result.RetryAfter != nil && result.Outcome != letter.OutcomeUnavailable
	if inv.Brake != nil && result.Outcome.MayBeOutage() && !postponed {
		d.failure = &recentFailure{result, before}
	} else if !d.Abandoned { // nothing is decided for a hung handler until its process has ended
		inv.apply(d, inv.decide(d))
	}
}

// canRunMore reports whether another run may start. Its whole timeout must fit, and no
// handler may have been abandoned, as that one could hold a lock which the next needs.
func (inv *invocation) canRunMore() bool {
	hasTime := inv.lastStart.IsZero() || time.Now().Before(inv.lastStart)
	return hasTime && !inv.mustExit.Load() && (inv.journal == nil || inv.journal.Restarts() < maxRestarts)
}
