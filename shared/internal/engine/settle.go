package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/retry"
)

// settle commits the deliveries that have a fate, and has the source carry the fates out.
func (inv *invocation) settle(ctx context.Context, deliveries []*delivery, when Moment) {
	inv.commit(ctx, deliveries)
	settling, settlements := make([]*delivery, 0, len(deliveries)), make([]Settlement, 0, len(deliveries))
	for _, d := range deliveries {
		if d.state.phase == committed {
			uncleared := d.state.Blame != 0 || (d.Suspect != nil && !d.hasBeenTried())
			settling, settlements = append(settling, d), append(settlements, Settlement{d.Input, d.fate(), d.history(), uncleared, inv.isHung(d)})
		}
	}
	if len(settling) == 0 && when == Early {
		return
	}
	// Go backwards. If the worker dies in this loop, the next worker then never settles a message
	// without also settling the messages ahead of it.
	for i, done := range slices.Backward(inv.batch.Settle(ctx, settlements, when)) {
		inv.move(settling[i], settled{done})
	}
}

// settleEarly settles deliveries while others have yet to run.
func (inv *invocation) settleEarly(deliveries []*delivery) {
	if len(deliveries) > 0 {
		ctx, cancel := awsdeps.WithHalfDeadline(inv.handOffCtx)
		defer cancel()
		inv.settle(ctx, deliveries, Early)
	}
}

// settleRest settles the deliveries that are left.
func (inv *invocation) settleRest() {
	ctx, when := inv.handOffCtx, BeforeAnswer
	if inv.hung.Load() {
		// The hung message comes back at exitBy, and this process must be gone by then.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, inv.exitBy.Sub(inv.Now())-inv.Settings.Handling.Reserve/answerShare)
		defer cancel()
		when = BeforeExit
	}
	if batch, ok := inv.batch.(Renamer); ok {
		inv.rename(ctx, batch)
	}
	inv.settle(ctx, inv.deliveries, when)
}

// rename has the source give distinct IDs to the messages that are about to leave it unhandled.
func (inv *invocation) rename(ctx context.Context, batch Renamer) {
	var leaving []*Input
	partlySent := false
	for _, d := range inv.deliveries {
		switch handled := d.fate().Finishes() && d.state.action != retry.DeadLetter; {
		case handled:
		case d.state.phase == done || (d.state.phase == committed && d.state.action == retry.DeadLetter):
			partlySent = true
		default:
			leaving = append(leaving, d.Input)
		}
	}
	if len(leaving) == 0 {
		return
	}
	inv.letterIDs = map[*Input]string{}
	for i, id := range batch.Rename(ctx, leaving, partlySent) {
		inv.letterIDs[leaving[i]] = id
	}
}
