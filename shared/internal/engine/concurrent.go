package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// runConcurrently runs groups side by side, up to the concurrency limit.
func (inv *invocation) runConcurrently(groups []orderingGroup) {
	slices.SortStableFunc(groups, func(a, b orderingGroup) int { return cmp.Compare(b[0].Receives, a[0].Receives) })
	mayStart := func(*Delivery) bool { return inv.canRunMore() }
	var next atomic.Int64
	var running sync.WaitGroup
	for range min(inv.Settings.Handling.Concurrency, len(groups)) {
		running.Go(func() {
			var on guard
			defer on.close()
			for i := next.Add(1) - 1; i < int64(len(groups)); i = next.Add(1) - 1 {
				inv.runGroup(groups[i], &on, mayStart)
			}
		})
	}
	running.Wait()
}
