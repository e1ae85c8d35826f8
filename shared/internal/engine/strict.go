package engine

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/settings"
)

// loadBlocks reads which of the batch's keys wait behind a dead letter. If that
// cannot be known, no message with a key may run.
func (inv *invocation) loadBlocks(ctx context.Context) {
	groups := slices.DeleteFunc(groupsOf(inv.deliveries), func(g orderingGroup) bool { return g[0].OrderingKey == "" || g[0].Message.Key == "" })
	if len(groups) == 0 {
		return
	}
	keys := make([]string, len(groups))
	for i, group := range groups {
		keys[i] = group[0].Message.Key
	}
	loaded, err := inv.StrictOrder.Load(ctx, keys)
	for i, group := range groups {
		for _, d := range group {
			if err == nil {
				d.key = loaded[i]
			} else {
				inv.postpone(d, "read the blocked keys", err)
			}
		}
	}
}

// postpone hands a delivery back because a step failed. One that was finished will run again.
func (inv *invocation) postpone(d *Delivery, step string, err error) {
	inv.Report(step, d.Message.ID, err)
	d.State, d.Ending = Waiting, ""
	inv.update(d, 0, handled|discarded|parked)
}

func (d *Delivery) envelope() handoff.Envelope {
	return handoff.Envelope{Replay: d.Replay, Born: d.Born, History: d.History, Message: d.Message, Strict: d.Strict}
}

// checkBlock deals with the first delivery of a group, unless it is free to run.
func (inv *invocation) checkBlock(group orderingGroup) {
	d := group[0]
	action := d.key.ActionFor(d.envelope())
	if action == strict.Run {
		return
	}
	// An earlier worker may have handed it back already, so the action is left to its next
	// delivery. It must not become a letter meanwhile, as the key would not wait for that one.
	if d.progress.has(settling) {
		d.State, d.Until = Waiting, inv.Now()
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(inv.handOffCtx)
	defer cancel()
	switch action {
	case strict.Park:
		inv.park(ctx, group)
	case strict.Release:
		if err := d.key.Release(ctx, d.key.LetterToRelease(d.envelope())); err != nil {
			inv.postpone(d, "release the blocked key", err)
			return
		}
		if d.Replay == 0 {
			inv.finish(d, ledger.Parked)
			return
		}
		fallthrough // which resolves the request's letter
	case strict.Skip:
		inv.update(d, skipped, 0)
		inv.finish(d, ledger.Handled)
	default:
		inv.finish(d, ledger.Parked)
	}
}

// park parks a group's first delivery, together with those after it that must be parked too.
func (inv *invocation) park(ctx context.Context, group orderingGroup) {
	key := group[0].key
	var envelopes []handoff.Envelope
	for _, d := range group {
		if d.isDecided() || key.ActionFor(d.envelope()) != strict.Park {
			break
		}
		envelopes = append(envelopes, d.envelope())
	}
	stored, err := key.Park(ctx, envelopes)
	for _, d := range group[:stored] {
		inv.finish(d, ledger.Parked)
	}
	inv.metrics.Add(settings.MetricParked, stored)
	if err != nil && stored < len(envelopes) {
		inv.postpone(group[stored], "park the message", err)
	}
}

// updateBlock blocks the key of a delivery that is about to be dead-lettered, or
// takes the step that follows one which has finished.
func (inv *invocation) updateBlock(d *Delivery) {
	ctx, cancel := awsdeps.WithHalfDeadline(inv.handOffCtx)
	defer cancel()
	var err error
	switch {
	case strict.IsRequest(d.Message):
	case d.State == pendingDeadLetter:
		err = d.key.Block(ctx, d.envelope())
	case d.Ending == ledger.Handled || d.Ending == ledger.Discarded:
		err = d.key.Finish(ctx, d.envelope(), d.Ending == ledger.Handled)
	}
	if err != nil {
		inv.postpone(d, "update the blocked key", err)
	}
}
