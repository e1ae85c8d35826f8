package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// PlanRestore selects the discarded letters that meet f. If f asks for replaying letters, it also selects those
// whose replay is lost. A replay counts as lost only if its consumer has nothing left to retry.
func (s *Stage) PlanRestore(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planRestore(ctx, f, s.retrying)
}

// PlanForcedRestore is PlanRestore without the check of the retry queue. Use it when the selected replays are known to be lost.
func (s *Stage) PlanForcedRestore(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planRestore(ctx, f, func(context.Context, string) (bool, error) { return false, nil })
}

func (s *Stage) planRestore(ctx context.Context, f Filter, retrying func(ctx context.Context, consumer string) (bool, error)) (*StatusPlan, Damage, error) {
	plan, damage, err := s.planStatus(ctx, f, ledger.ActionRestore, func(c *storedCopy) bool {
		return c.head.Status == StatusDiscarded || ((c.head.Status == StatusReplaying || c.head.Status == StatusSent) && c.record.Claim.Sent && len(f.Statuses) > 0)
	})
	if err != nil {
		return nil, damage, err
	}
	busy, counts, notes := map[string]bool{}, newPreviewCounts(), plan.Notes
	plan.letters = plan.letters.filter(func(c *storedCopy) bool {
		if _, known := busy[c.head.Consumer]; !known && c.head.Status == StatusReplaying && err == nil {
			busy[c.head.Consumer], err = retrying(ctx, c.head.Consumer)
		}
		switch {
		case c.head.Status == StatusReplaying && busy[c.head.Consumer]:
			counts.leftOut[fmt.Sprintf("that may still be running, as %s has messages to retry. If its retry queue was purged, use `siding restore --status replaying --force`", c.head.Consumer)]++
		case c.replacedByCopy():
			counts.leftOut["that an edited copy replaced. Replay or discard the copy, which is a letter of its own"]++
		default:
			counts.add(&c.head)
			return true
		}
		return false
	})
	if err != nil {
		return nil, damage, err
	}
	plan.Preview = counts.preview()
	plan.Notes = append(notes, plan.Notes...)
	return plan, damage, nil
}

// replacedByCopy reports whether a letter counts as discarded only because its edited copy failed.
// If it were reopened, a replay would run the message twice.
func (c *storedCopy) replacedByCopy() bool {
	log := c.record.Log
	return c.head.Status == StatusDiscarded && len(log) > 0 && log[len(log)-1].Copy != ""
}

// retrying reports whether any of a consumer's messages is waiting for a retry or running one.
func (s *Stage) retrying(ctx context.Context, consumer string) (bool, error) {
	if !slices.Contains(s.ConsumerNames(), consumer) {
		return false, nil // its queues were removed with it
	}
	c, err := s.Consumer(consumer)
	if err != nil {
		return false, err
	}
	depths, err := s.queueDepths(ctx, c, nil)
	return depths.Retrying > 0, err
}
