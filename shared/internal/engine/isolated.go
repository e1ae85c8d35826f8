package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// mustRunAlone reports whether a delivery needs the process to itself, so that a
// crash or a timeout can be traced to it.
func (inv *invocation) mustRunAlone(d *Delivery) bool {
	return d.Isolation != nil || (d.Interrupted() && !d.likelyInnocent) || inv.Settings.Handling.Retry.NeedsIsolation(d.History)
}

// runIsolated runs each group's leading messages that must run alone, one at a time, and
// returns the groups that have more to run. Messages that are expected to crash or
// hang wait until no other group has anything to run.
func (inv *invocation) runIsolated(groups []orderingGroup) (rest []orderingGroup) {
	isRisky := func(g orderingGroup) bool {
		d := g[0]
		return (d.likelyCulprit || d.History.HasEndedProcess()) && !d.isDecided()
	}
	allRisky := !slices.ContainsFunc(groups, func(g orderingGroup) bool { return !isRisky(g) })
	var on guard
	defer on.close()
	for _, group := range groups {
		if allRisky || !isRisky(group) {
			group = inv.runGroup(group, &on, true)
		}
		if group != nil {
			rest = append(rest, group)
		}
	}
	if len(rest) > 0 && inv.hasOpenStart() {
		inv.settleBefore(nil)
	}
	return rest
}

// hasOpenStart reports whether a suspect's run has ended while the ledger still shows it as running.
// If another message now ended the sandbox, the suspect would be charged with the crash.
func (inv *invocation) hasOpenStart() bool {
	return inv.canRunMore() && slices.ContainsFunc(inv.suspects, func(d *Delivery) bool {
		return d.Ran() && d.isDecided() && !d.progress.has(settled)
	})
}

// isDecided reports whether the engine has done all that it will with a delivery.
func (d *Delivery) isDecided() bool { return d.State != NotRun || !d.Until.IsZero() }

// prepareIsolatedRun saves what would be lost if d's run ended the sandbox, and reports whether
// there is still time for that run.
func (inv *invocation) prepareIsolatedRun(d *Delivery) bool {
	if d.Isolation != nil || inv.hasOpenStart() {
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

// settleBefore settles every decided delivery before next runs, so that none runs again if the
// sandbox is lost. If next has ended a sandbox before, the other groups are handed back too. Next
// may be nil. This reads the whole batch, which is small, as only a batch with suspects gets here.
func (inv *invocation) settleBefore(next *Delivery) {
	var ready []*Delivery
	for _, d := range inv.deliveries {
		if d == next || d.progress.has(settled) {
			continue
		}
		if !d.isDecided() && next != nil && next.History.HasLostSandbox() && (d.OrderingKey != next.OrderingKey || d.OrderingKey == "") {
			d.Until = inv.Now()
		}
		if d.isDecided() {
			ready = append(ready, d)
		}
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
		inv.Report("record the start", d.Message.ID, err)
	}
}
