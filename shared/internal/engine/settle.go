package engine

import (
	"context"
	"slices"
)

// settle sends the deliveries' letters, and then has the source make their states durable.
func (inv *invocation) settle(ctx context.Context, deliveries []*Delivery, mayExit bool) {
	inv.sendLetters(ctx, deliveries)
	for _, d := range deliveries {
		inv.update(d, settling, 0)
	}
	inv.batch.Settle(ctx, deliveries, mayExit)
	for _, d := range deliveries {
		inv.update(d, settled, 0)
	}
}

// settleRest settles the deliveries that are left.
func (inv *invocation) settleRest() {
	ctx, mustExit := inv.handOffCtx, inv.mustExit.Load()
	if mustExit {
		// The hung message comes back after the reserve, and this process must be gone by then.
		reserve := inv.Settings.Handling.Reserve
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reserve-reserve/answerShare)
		defer cancel()
	}
	inv.settle(ctx, slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *Delivery) bool { return d.progress.has(settled) }), mustExit)
}

// delayHung keeps the messages whose handlers were abandoned, and those behind them, from running
// anywhere until this process has exited. It is needed only if the process settles before it
// exits.
func (inv *invocation) delayHung() {
	gone := inv.Now().UTC().Add(inv.Settings.Handling.Reserve)
	for _, group := range groupsOf(inv.deliveries) {
		if i := slices.IndexFunc(group, func(d *Delivery) bool { return d.Abandoned }); i >= 0 {
			hung := group[i]
			hung.History.Hung, hung.History.NotBefore = true, later(hung.History.NotBefore, gone)
			hung.State, hung.Until = Waiting, hung.History.NotBefore
			group[i:].blockFollowers()
		}
	}
}
