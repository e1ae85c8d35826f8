package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// runIsolated runs groups one message at a time, so that a crash can be traced to
// its message. Groups that have crashed or hung before go last, where they delay no other.
func (inv *invocation) runIsolated(groups []orderingGroup) {
	var on guard
	defer on.close()
	var risky []orderingGroup
	for _, group := range groups {
		if slices.ContainsFunc(group, func(d *Delivery) bool { return d.History.MayEndProcess() }) {
			risky = append(risky, group)
		} else {
			inv.runGroup(group, &on, inv.prepareIsolatedRun)
		}
	}
	for _, group := range risky {
		inv.runGroup(group, &on, inv.prepareIsolatedRun)
	}
}

// prepareIsolatedRun makes it safe for d to end the process, and reports whether d may start.
func (inv *invocation) prepareIsolatedRun(d *Delivery) bool {
	// A start that is still recorded for another message would get the blame for d's crash.
	hasOpenStart := func(other *Delivery) bool { return other.Isolation != nil && other.Ran && !other.settled }
	if inv.canRunMore() && (d.Isolation != nil || slices.ContainsFunc(inv.deliveries, hasOpenStart)) {
		inv.settleBefore(d)
	}
	if !inv.canRunMore() {
		return false
	}
	if d.Isolation != nil {
		inv.recordStart(d)
	}
	return true
}

// settleBefore settles every delivery whose state is decided, so that a crash of
// next repeats nothing. If next has crashed or hung before, it also hands back
// the other groups that have yet to run.
func (inv *invocation) settleBefore(next *Delivery) {
	var ready []*Delivery
	for _, d := range inv.deliveries {
		if d == next || d.settled {
			continue
		}
		if undecided := d.State == NotRun && d.Until.IsZero(); undecided {
			if d.OrderingKey == next.OrderingKey || !next.History.MayEndProcess() {
				continue
			}
			d.Until = inv.Now()
		}
		ready = append(ready, d)
	}
	if len(ready) > 0 {
		ctx, cancel := awsdeps.WithHalfDeadline(inv.handOffCtx)
		defer cancel()
		inv.settle(ctx, ready, true)
	}
}

// recordStart records that d is about to run. The handler runs even if the write
// fails: it may have landed anyway, and a start with no run would count as a crash.
func (inv *invocation) recordStart(d *Delivery) {
	handling, now := inv.Settings.Handling, inv.Now().UTC()
	start := ledger.Start{At: now, RequestID: inv.requestID, Until: now.Add(handling.Timeout + handling.Reserve)}
	ctx, cancel := context.WithTimeout(inv.handOffCtx, handling.Reserve/graceShare)
	defer cancel()
	if err := d.Isolation.RecordStart(ctx, start); err != nil {
		inv.reportHandOff("record the start", d.Message.ID, err)
	}
}
