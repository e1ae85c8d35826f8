package ops

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// PlanRestore selects the discarded letters that meet f. If f asks for replaying
// letters it selects those too, so that a lost replay can be reopened.
func (s *Stage) PlanRestore(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planStatus(ctx, f, ledger.ActionRestore, func(c *storedCopy) bool {
		return c.head.Status == StatusDiscarded || (c.head.Status == StatusReplaying && c.record.Claim.Sent && len(f.Statuses) > 0)
	})
}
