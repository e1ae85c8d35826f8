package engine

import (
	"math"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/strict"
)

// For a batch handler, the groups share calls instead of running side by side. The calls are made one at
// a time, so a crash or a hang always belongs to a single call.

// runInCalls runs the first delivery of each group in a shared call, and returns what is left of the groups.
func (inv *invocation) runInCalls(groups []group) (rest []group) {
	inv.settleEndedGroups(groups)
	for _, sharing := range shareCalls(groups) {
		rest = append(rest, inv.call(sharing)...)
	}
	return inv.probe(rest)
}

// shareCalls divides groups among calls. Deliveries share a call only if they have the same call limit, and either
// all or none of them are held. Messages that have failed therefore cannot fail a call of fresh messages.
func shareCalls(groups []group) (calls [][]group) {
	type class struct {
		limit int
		held  bool
	}
	latest := map[class]int{}
	for _, g := range groups {
		c := class{g[0].callLimit(), g[0].history().Held != ""}
		at, found := latest[c]
		if !found || len(calls[at]) == c.limit {
			at, latest[c], calls = len(calls), len(calls), append(calls, nil)
		}
		calls[at] = append(calls[at], g)
	}
	return calls
}

func (d *delivery) callLimit() int {
	if limit := d.history().CallLimit; limit > 0 {
		return limit
	}
	return math.MaxInt
}

// call takes the groups through the gates, and makes one call of the deliveries that pass.
func (inv *invocation) call(groups []group) (rest []group) {
	inv.calls++
	limit := min(groups[0][0].callLimit(), inv.longestCall())
	groups, admitted := inv.advanceAll(groups, nil)
	// If a gate finished a group's first delivery, the next one may need a smaller call.
	size := min(len(admitted), limit)
	admitted = slices.DeleteFunc(admitted, func(g group) bool { return g[0].callLimit() < size })
	admitted = inv.awaitSharedTurn(admitted[:min(len(admitted), limit)])
	if len(admitted) == 0 {
		return groups
	}
	deliveries, spare := make([]*delivery, 0, len(admitted)), limit-len(admitted)
	for _, g := range admitted {
		followers := 0
		for inv.BatchHandler.AllOrNothing && followers < spare && inv.mayFollow(g, followers+1) {
			followers++
		}
		deliveries, spare = append(deliveries, g[:1+followers]...), spare-followers
	}
	var r runner
	defer r.close()
	inv.run(deliveries, &r)
	groups, _ = inv.advanceAll(groups, nil) // any delivery that passes the gates here must pass them again before its call
	return groups
}

// longestCall returns the most messages that a call may have. The limit is batch_size, which is set only if an event can hold
// more messages than that.
func (inv *invocation) longestCall() int {
	if size := inv.Settings.Queues.BatchSize; size > 0 {
		return size
	}
	return math.MaxInt
}

// mayFollow reports whether g[i] may be in the same call as the deliveries before it. It asks only the gates that have no side
// effects, and returns false if in doubt. A delivery that is left out goes through all the gates later, when it is first in its
// group.
func (inv *invocation) mayFollow(g group, i int) bool {
	if i == len(g) || g[i].state.phase != ready || len(g[i].history().Runs) > 0 {
		return false
	}
	if d := g[i]; d.key != nil && (d.key.ActionFor(d.envelope()) != strict.Run || (d.Strict.Epoch != "" && d.Strict.Number <= g[i-1].Strict.Number)) {
		return false
	}
	return !slices.ContainsFunc([]gate{sourceGate, timingGate, aloneGate}, func(ask gate) bool { return ask(inv, g[i:], false).stops() })
}

// probe picks one message from the calls that failed as a whole and runs it by itself, unless a call has
// succeeded since. If that message succeeds, the calls are split. Without a probe, a few bad messages in
// every call would look like an outage, and no call would ever succeed.
func (inv *invocation) probe(groups []group) []group {
	var failed []int
	for i, g := range groups {
		if d := g[0]; inv.needsBrake(d) && d.result().MayHaveCulprit() && !inv.othersSucceed(d) {
			failed = append(failed, i)
		}
	}
	if len(failed) == 0 {
		return groups
	}
	i := failed[int(inv.Rand()*float64(len(failed)))%len(failed)]
	d := groups[i][0]
	facts := inv.factsForJudge(d, retry.Outage{})
	facts.Probe = true
	inv.move(d, inv.judgeBy(d, d.result(), facts))
	return slices.Replace(groups, i, i+1, inv.call([]group{groups[i]})...)
}

// othersSucceed reports whether a run of this invocation has succeeded since d first failed.
func (inv *invocation) othersSucceed(d *delivery) bool {
	first := d.result().StartedAt
	if runs := d.history().Runs; len(runs) > 0 {
		first = runs[0].StartedAt
	}
	return inv.lastSuccess.Load() >= first.UnixNano()
}
