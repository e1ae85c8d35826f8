package engine

import (
	"context"
	"time"
)

// open loads the batch's deliveries, with their states if an earlier worker began them.
func (inv *invocation) open() {
	ctx := inv.handOffCtx
	// A slow ledger may use only half of the spare time, so that fresh messages still run.
	if !inv.lastStart.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(inv.lastStart), inv.Settings.Handling.Reserve)/2)
		defer cancel()
	}
	inputs, resumed := inv.batch.Open(ctx, inv), inv.Resumed()
	all := make([]delivery, len(inputs))
	inv.deliveries = make([]*delivery, len(inputs))
	for i, in := range inputs {
		d := &all[i]
		d.Input, inv.deliveries[i] = in, d
		if resumed {
			inv.restore(d)
		}
		d.timing = inv.timingOf(in)
		if d.Suspect != nil {
			inv.suspects = append(inv.suspects, d)
			inv.traceLostSandbox(d)
		}
	}
	if resumed {
		inv.traceWorkerCrash()
	}
	inv.settleWithheld()
	if inv.StrictOrder != nil {
		inv.loadKeys(ctx)
	}
}

// settleWithheld hands back the messages that are marked AtOnce, before any other message runs.
func (inv *invocation) settleWithheld() {
	var withheld []*delivery
	for _, d := range inv.deliveries {
		if d.Withheld == AtOnce && d.state.phase == ready {
			inv.handBack(d, time.Time{})
			withheld = append(withheld, d)
		}
	}
	inv.settleEarly(withheld)
}
