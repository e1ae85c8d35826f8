package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// aloneGate defers a delivery if this is the wrong part of the round for it. A delivery belongs in the part where messages run
// alone if a crash or a timeout may have to be traced to it.
func aloneGate(inv *invocation, g group, inAlonePart bool) admission {
	d := g[0]
	interrupted := d.state.Blame == unsure || d.state.Blame == culprit
	needsAlone := d.Suspect != nil || interrupted || inv.Settings.Handling.Retry.NeedsIsolation(*d.history())
	return admission{later: needsAlone != inAlonePart}
}

// runAlone advances one group at a time, and returns what is left of them. Messages that are
// expected to crash or hang wait until no other group has anything to run.
func (inv *invocation) runAlone(groups []group) (rest []group) {
	isSafe := func(g group) bool {
		d := g[0]
		return d.state.phase != ready || (d.state.Blame != culprit && !d.history().HasEndedProcess())
	}
	anySafe := slices.ContainsFunc(groups, isSafe)
	r := runner{alone: true}
	defer r.close()
	for _, g := range groups {
		if !anySafe || isSafe(g) {
			g, _ = inv.advance(g, &r)
		}
		if g != nil {
			rest = append(rest, g)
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
	return inv.canRunMore() && !inv.hung.Load() && slices.ContainsFunc(inv.suspects, func(d *delivery) bool {
		return d.hasBeenTried() && (d.state.phase == decided || d.state.phase == committed)
	})
}

// prepareToRunAlone saves what would be lost if d's run ended the sandbox, and reports whether
// there is still time for that run.
func (inv *invocation) prepareToRunAlone(d *delivery) bool {
	if d.Suspect != nil || inv.hasOpenStart() {
		inv.settleBefore(d)
	}
	if !inv.canRunMore() {
		return false
	}
	if d.Suspect != nil {
		inv.recordStart(d)
	}
	return true
}

// settleBefore settles every delivery that already has a fate, so that none of them runs again if the sandbox is lost. The next
// argument is the delivery that is about to run, or nil. If it has killed a sandbox before, the other groups are handed back too.
// Scanning the whole batch is cheap, because only small batches have suspects.
func (inv *invocation) settleBefore(next *delivery) {
	inv.commit(inv.handOffCtx, inv.deliveries)
	for _, g := range groupsOf(inv.deliveries) {
		first := slices.IndexFunc(g, func(d *delivery) bool { return !d.fate().Finishes() })
		switch {
		case first < 0:
		case g[first].state.phase >= committed:
			inv.handBackAll(g[first+1:], g[first].fate().Until) // a source settles a message together with those behind it
		case next != nil && next.history().HasLostSandbox() && !slices.Contains(g, next):
			inv.handBackAll(g[first:], inv.Now())
		}
	}
	inv.settleEarly(inv.deliveries)
}

// recordStart records that d is about to run. The handler runs even if the write returns an error, because the write may still
// have taken effect. A recorded start with no run would later count as a crash.
func (inv *invocation) recordStart(d *delivery) {
	handling, now := inv.Settings.Handling, inv.Now().UTC()
	start := ledger.Start{At: now, RequestID: inv.requestID, Until: now.Add(handling.Timeout + handling.Reserve)}
	ctx, cancel := context.WithTimeout(inv.handOffCtx, handling.Reserve/graceShare)
	defer cancel()
	if err := d.Suspect.RecordStart(ctx, start, *d.history()); err != nil {
		inv.Report("record the start", d.Message.ID, err)
	}
}
