package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// A FIFO queue delivers no more of a group until the group's messages are acknowledged. If a short group always waited for a long
// group in the same batch, it could never clear its backlog. So a group that ends well before the others is acknowledged early.
// Groups that end together need no extra SQS call.

// minGroupWait is the minimum time that a finished group waits for the others before it is acknowledged early.
const minGroupWait = 100 * time.Millisecond

// earlyGroups receives the keys of the groups that have waited long enough. It is nil if the batch does
// not settle groups early.
type earlyGroups chan string

func (inv *invocation) newEarlyGroups(groups int) earlyGroups {
	if !inv.locksGroups() || groups < 2 {
		return nil
	}
	return make(earlyGroups, groups)
}

func (inv *invocation) locksGroups() bool {
	batch, ok := inv.batch.(GroupLocker)
	return ok && batch.LocksGroups()
}

// watch must be called before a group is advanced. Call the function that it returns afterwards.
func (early earlyGroups) watch(g group) (stopped func()) {
	if early == nil {
		return func() {}
	}
	began := time.Now()
	return func() {
		// Wait for about as long as one run took. Another group of the same length would end within that time.
		wait := max(time.Since(began)/time.Duration(len(g)), minGroupWait)
		time.AfterFunc(wait, func() { early <- g[0].OrderingKey })
	}
}

// waitFor waits for the running groups. Meanwhile it settles each early group whose messages were all handled.
func (inv *invocation) waitFor(running *sync.WaitGroup, early earlyGroups) {
	if early == nil {
		running.Wait()
		return
	}
	stopped := make(chan struct{})
	go func() { running.Wait(); close(stopped) }()
	for {
		select {
		case <-stopped:
			return
		case key := <-early:
			g := slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *delivery) bool { return d.OrderingKey != key })
			if !inv.hung.Load() && !slices.ContainsFunc(g, isUnhandled) {
				inv.settleEarly(g)
			}
		}
	}
}

// settleEndedGroups settles the fully handled groups between a batch handler's calls. It does so only if
// some group still has more than one message left.
func (inv *invocation) settleEndedGroups(left []group) {
	isLong := func(g group) bool { return len(g) > 1 }
	if inv.locksGroups() && time.Since(inv.settledAt) >= minGroupWait && slices.ContainsFunc(left, isLong) && !inv.hung.Load() {
		ended := slices.DeleteFunc(groupsOf(inv.deliveries), func(g group) bool { return slices.ContainsFunc(g, isUnhandled) })
		inv.settleEarly(slices.Concat(ended...))
		inv.settledAt = time.Now()
	}
}

func isUnhandled(d *delivery) bool {
	return d.state.phase < committed || (d.state.action != retry.Acknowledge && d.state.action != retry.Skip)
}
