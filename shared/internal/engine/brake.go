package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// recentFailure is a failed run that the brake has yet to see.
type recentFailure struct {
	result retry.Result
	// before is the history without that run.
	before retry.History
}

// waitsForBrake reports whether a delivery that is due may have to be held.
func (inv *invocation) waitsForBrake(d *Delivery) bool {
	return inv.Brake != nil && !d.pastBrake && inv.Settings.Handling.Retry.MayHold(d.History, inv.Now())
}

// noteSuccess keeps a success for the brake.
func (inv *invocation) noteSuccess(d *Delivery) {
	if !inv.succeeded.Load() {
		inv.succeeded.Store(true)
	}
	if len(d.History.Runs) > 0 {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.recovered = append(inv.recovered, letter.CauseID(d.History.Last().ToCause()))
	}
}

// applyBrake shows the brake what has happened since it was last called, and then deals with
// the groups that have stopped for it. It is called between rounds of runs and not after
// each, because failures tend to finish before successes do.
func (inv *invocation) applyBrake(groups []orderingGroup) {
	if inv.Brake == nil {
		return
	}
	evidence := brake.Evidence{Succeeded: inv.succeeded.Load(), Recovered: inv.recovered}
	inv.recovered = nil
	var due []*Delivery
	for _, group := range groups {
		if d := group[0]; d.failure != nil {
			evidence.Failures = append(evidence.Failures, d.failure.evidence(d))
		} else if !d.isDecided() && inv.waitsForBrake(d) {
			due = append(due, d)
		}
	}
	evidence.Waiting = len(due) > 0
	ctx, cancel := inv.brakeContext()
	defer cancel()
	if err := inv.Brake.Update(ctx, evidence); err != nil {
		inv.Log.Warn("the brake's row could not be read or written", "request_id", inv.requestID, "error", err)
	}

	for _, group := range groups {
		if d := group[0]; d.failure != nil {
			inv.judgeFailure(d)
		}
	}
	// The message that has waited longest since its last run is the first to be offered as a probe.
	slices.SortStableFunc(due, func(a, b *Delivery) int { return a.History.Last().StartedAt.Compare(b.History.Last().StartedAt) })
	probing := map[string]bool{}
	for _, d := range due {
		key, outage, held := inv.Brake.Holding(d.History)
		if held && !slices.Contains(inv.probed, key) && inv.canRunMore() {
			inv.probed = append(inv.probed, key)
			probing[key], _ = inv.Brake.ClaimProbe(ctx, key, len(d.History.Runs) > 1) // with no claim it waits
			_, _, held = inv.Brake.Holding(d.History)
			held = held && !probing[key]
		} else if probing[key] {
			continue // until the probe has run
		}
		if d.pastBrake = !held; held {
			inv.hold(d, outage)
		}
	}
}

// brakeContext limits the brake's calls, so that a slow ledger leaves time for the runs and hand-offs.
func (inv *invocation) brakeContext() (context.Context, context.CancelFunc) {
	ctx := &runContext{parent: inv.handOffCtx, deadline: time.Now().Add(inv.Settings.Handling.Reserve / graceShare / 2)}
	return ctx, ctx.end
}

func (f recentFailure) evidence(d *Delivery) brake.Failure {
	return brake.Failure{
		Subject:     cmp.Or(d.OrderingKey, d.Message.ID),
		Cause:       f.result.ToCause(),
		First:       len(f.before.Runs) == 0 && d.Replay == 0,
		Declared:    f.result.Outcome == letter.OutcomeUnavailable,
		Unreachable: f.result.Unreachable && f.result.Outcome == letter.OutcomeFailed,
	}
}

// judgeFailure decides what follows a failed run. If the brake holds it, the attempt is given back.
func (inv *invocation) judgeFailure(d *Delivery) {
	free := d.failure.before.With(d.failure.result.Run)
	declared := d.failure.result.Outcome == letter.OutcomeUnavailable // which was free already
	d.failure, d.pastBrake = nil, true
	if _, outage, held := inv.Brake.Holding(free); held && !declared {
		d.History = free
		inv.hold(d, outage)
		inv.saveFailure(d)
	} else if !d.Abandoned {
		inv.apply(d, inv.decide(d))
	}
}

// hold makes a delivery wait for an outage to end.
func (inv *invocation) hold(d *Delivery, outage ledger.Outage) {
	now := inv.Now()
	d.History = retry.Hold(d.History, now, outage.Until, inv.Rand())
	inv.metrics.Add(settings.MetricHeld, 1)
	if outage.Declared {
		inv.metrics.Max(settings.MetricOutageSeconds, int(now.Sub(outage.Since).Seconds()))
	} else {
		inv.metrics.Max(settings.MetricBrakeSeconds, int(now.Sub(outage.Since).Seconds()))
	}
	if !d.Abandoned {
		inv.apply(d, inv.decide(d))
	}
}
