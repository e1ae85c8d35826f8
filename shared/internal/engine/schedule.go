package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Handling.Reserve, at the end of an invocation, is divided up: a quarter for a
// timed-out handler to return, a tenth to answer, and the rest for hand-offs.
const (
	graceShare  = 4
	answerShare = 10
	maxGrace    = time.Second
)

// timeToReplace is the time that a new worker needs to start and settle a batch. If less time is left, a
// worker with a hung handler settles the batch itself before it exits.
const timeToReplace = 2 * time.Second

// process gives every message of the batch a fate, and has the source carry those out. If a
// handler hangs, it leaves the rest to the next worker.
func (inv *invocation) process(ctx context.Context) {
	handling := inv.Settings.Handling
	inv.handlerCtx, inv.handOffCtx = ctx, context.WithoutCancel(ctx)
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline {
		inv.lastStart = deadline.Add(-handling.Reserve - handling.Timeout)
		var cancel context.CancelFunc
		inv.handOffCtx, cancel = context.WithDeadline(inv.handOffCtx, deadline.Add(-handling.Reserve/answerShare))
		defer cancel()
	}
	if inv.Limiter != nil {
		inv.turns = inv.Limiter.NewQueue(ctx, inv.lastStart)
		defer inv.turns.Close()
	}
	inv.open()
	inv.runRounds()
	if inv.hung.Load() {
		if inv.journal != nil && (!hasDeadline || time.Until(deadline) > timeToReplace) {
			return
		}
		inv.exitBy = inv.Now().Add(handling.Reserve)
		inv.runRounds() // this runs no handler; it gives fates to the deliveries that still lack one
	}
	inv.settleRest()
}

// runRounds takes each group as far as it can go. A round has three parts. First the groups run side by
// side. Each stops when it is finished, has a failure for the brake, or reaches a message that must run
// alone. Next the failures are judged together. Last, the messages that must run alone do so.
func (inv *invocation) runRounds() {
	for groups := groupsOf(inv.deliveries); len(groups) > 0; {
		groups = inv.runTogether(groups)
		inv.judgeFailures(groups)
		groups = inv.runAlone(groups)
	}
	inv.reportSuccesses()
}

// runTogether runs the messages that need not run alone, and returns what is left of the groups.
func (inv *invocation) runTogether(groups []group) []group {
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(b[0].Receives, a[0].Receives) })
	if inv.BatchHandler != nil {
		return inv.runInCalls(groups)
	}
	groups, _ = inv.advanceAll(groups, inv.newEarlyGroups(len(groups)))
	return groups
}

// advanceAll advances groups side by side, up to the concurrency limit. It returns the unfinished
// groups, and the subset that has been admitted to a batch handler's call.
func (inv *invocation) advanceAll(groups []group, early earlyGroups) (rest, admitted []group) {
	isAdmitted := make([]bool, len(groups))
	var next atomic.Int64
	var goroutines sync.WaitGroup
	for range min(inv.Settings.Handling.Concurrency, len(groups)) {
		goroutines.Go(func() {
			var r runner
			defer r.close()
			for i := next.Add(1) - 1; i < int64(len(groups)); i = next.Add(1) - 1 {
				stopped := early.watch(groups[i])
				groups[i], isAdmitted[i] = inv.advance(groups[i], &r)
				stopped()
			}
		})
	}
	inv.waitFor(&goroutines, early)
	for i, g := range groups {
		if isAdmitted[i] {
			admitted = append(admitted, g)
		}
	}
	return slices.DeleteFunc(groups, func(g group) bool { return len(g) == 0 }), admitted
}

// advance takes a group's deliveries through their phases, in order. If the group must wait for another part of the round,
// advance returns its remaining deliveries. If this worker has no more to do for the group, it returns nil. With a batch handler,
// it also stops when a delivery passes the gates for a shared call, and then sets admitted.
func (inv *invocation) advance(g group, r *runner) (rest group, admitted bool) {
	for len(g) > 0 {
		switch d := g[0]; d.state.phase {
		case ready:
			if inv.isLeftToNextWorker() {
				return nil, false
			}
			switch answer := inv.admit(g, r.alone); {
			case answer.later:
				return g, false
			case answer.covers > 0:
				for _, covered := range g[:answer.covers] {
					inv.move(covered, answer.judged)
				}
			case !r.alone && inv.BatchHandler != nil:
				return g, true
			default:
				if r.alone && !inv.prepareToRunAlone(d) {
					continue // preparing used up the remaining time, so deadlineGate now hands the message back
				}
				inv.run(g[:1], r)
			}
		case ran:
			switch {
			case d.state.Result == nil:
				inv.move(d, succeeded)
			case inv.isHung(d) && inv.isLeftToNextWorker():
				return nil, false // nothing is decided while its handler may still run
			case !inv.needsBrake(d):
				inv.move(d, inv.judge(d, d.result(), retry.Outage{}))
			case r.alone:
				inv.judgeFailures([]group{g})
			default:
				return g, false
			}
		case decided:
			if d.state.action == retry.DeadLetter && len(g) == 1 && d.key == nil {
				return nil, false // nothing waits for its letter, so the letter is sent with the others
			}
			inv.commit(inv.handOffCtx, g[:1])
		case committed, returned, done:
			if !d.fate().Finishes() {
				inv.handBackAll(g[1:], d.fate().Until)
				return nil, false
			}
			g = g[1:]
		}
	}
	return nil, false
}

// isLeftToNextWorker reports whether this worker has stopped because a handler hung. That handler
// could hold a lock which the next run needs.
func (inv *invocation) isLeftToNextWorker() bool { return inv.hung.Load() && inv.exitBy.IsZero() }

// group is the deliveries that share an ordering key, in order. A delivery with no key is a group of its own.
type group []*delivery

func groupsOf(deliveries []*delivery) []group {
	groups := make([]group, 0, len(deliveries))
	positions := map[string]int{}
	for i, d := range deliveries {
		if at, ok := positions[d.OrderingKey]; ok {
			groups[at] = append(groups[at], d)
			continue
		}
		if d.OrderingKey != "" {
			positions[d.OrderingKey] = len(groups)
		}
		groups = append(groups, deliveries[i:i+1:i+1])
	}
	return groups
}
