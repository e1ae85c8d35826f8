package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// runConcurrently runs groups side by side, up to the concurrency limit. It returns
// the rest of each group that has come to a message that must run alone.
func (inv *invocation) runConcurrently(groups []orderingGroup) []orderingGroup {
	slices.SortStableFunc(groups, func(a, b orderingGroup) int { return cmp.Compare(b[0].Receives, a[0].Receives) })
	var next atomic.Int64
	var goroutines sync.WaitGroup
	for range min(inv.Settings.Handling.Concurrency, len(groups)) {
		goroutines.Go(func() {
			var on guard
			defer on.close()
			for i := next.Add(1) - 1; i < int64(len(groups)); i = next.Add(1) - 1 {
				groups[i] = inv.runGroup(groups[i], &on, false)
			}
		})
	}
	goroutines.Wait()
	return slices.DeleteFunc(groups, func(rest orderingGroup) bool { return rest == nil })
}
