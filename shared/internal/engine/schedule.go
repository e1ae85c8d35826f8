package engine

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// Handling.Reserve, at the end of an invocation, is divided up: a quarter for a
// timed-out handler to return, a tenth to answer, and the rest for hand-offs.
const (
	graceShare  = 4
	answerShare = 10
	maxGrace    = time.Second
)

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

	var concurrent, isolated []orderingGroup
	for _, group := range groupsOf(inv.deliveries) {
		if slices.ContainsFunc(group, func(d *Delivery) bool { return d.Isolation != nil }) {
			isolated = append(isolated, group)
		} else {
			concurrent = append(concurrent, group)
		}
	}
	inv.runConcurrently(concurrent)
	inv.runIsolated(isolated)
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
	inv.deliveries = inv.batch.Open(ctx, inv.reportHandOff)
	for _, d := range inv.deliveries {
		if d.Isolation != nil && d.Isolation.Unfinished != nil {
			start := *d.Isolation.Unfinished
			inv.record(d, crashOf(start, d.History.NextAttempt()), start.At)
		}
		inv.applyTiming(d)
	}
}

// runGroup takes a group's deliveries in order, until one is left unfinished.
// It calls mayStart just before each run.
func (inv *invocation) runGroup(group orderingGroup, on *guard, mayStart func(*Delivery) bool) {
	for i, d := range group {
		if d.settled {
			return // it was handed back before an isolated run
		}
		inv.step(d, on, mayStart)
		followers := group[i+1:]
		if d.State == pendingDeadLetter && len(followers) > 0 {
			inv.sendLetters(inv.handOffCtx, group[i:i+1]) // they may run only once the letter is durable
		}
		if d.State != Finished {
			for _, follower := range followers {
				follower.State, follower.Until = Blocked, d.Until
			}
			return
		}
	}
}

// step runs a delivery once, if it is due, and sets its state.
func (inv *invocation) step(d *Delivery, on *guard, mayStart func(*Delivery) bool) {
	if d.State == Finished {
		return
	}
	verdict := inv.decide(d)
	if verdict.Action == retry.Run {
		if !mayStart(d) {
			d.Until = inv.Now()
			return
		}
		result := inv.call(d, on)
		if result.Outcome == letter.OutcomeHandled {
			inv.metrics.Add(settings.MetricHandled, 1)
			d.finish(ledger.Handled)
			return
		}
		result.Shared = d.Isolation == nil && len(inv.deliveries) > 1
		inv.record(d, result, inv.Now())
		verdict = inv.decide(d)
		// Giving up now would let the rest of its key run while the hung handler still does.
		if d.Abandoned && d.OrderingKey != "" && verdict.Action != retry.Run && verdict.Action != retry.Wait {
			d.History.Hung, d.History.NotBefore = true, inv.Now().UTC().Add(inv.Settings.Handling.Reserve)
			verdict = retry.Verdict{Action: retry.Wait}
		}
	}
	inv.apply(d, verdict)
}

// canRunMore reports whether a whole timeout still fits and no handler has been
// abandoned. An abandoned handler may hold a lock that the next one needs.
func (inv *invocation) canRunMore() bool {
	return !inv.engine.MustExit() && (inv.lastStart.IsZero() || time.Now().Before(inv.lastStart))
}
