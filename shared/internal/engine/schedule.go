package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// The reserve at the end of an invocation is shared out: a quarter for a
// timed-out handler to return, a tenth to answer, the rest for hand-offs.
const (
	graceShare  = 4
	answerShare = 10
	maxGrace    = time.Second
)

// process gives every message of the batch a fate and settles it.
func (inv *invocation) process(ctx context.Context) {
	handling := inv.Settings.Handling
	// Hand-offs outlive whatever cancels the handler.
	handOff := context.WithoutCancel(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		inv.lastStart = deadline.Add(-handling.Reserve - handling.Timeout)
		var cancel context.CancelFunc
		handOff, cancel = context.WithDeadline(handOff, deadline.Add(-handling.Reserve/answerShare))
		defer cancel()
	}

	inv.open(handOff)
	var together, alone []lane
	for _, l := range lanesOf(inv.items) {
		if slices.ContainsFunc(l, func(item *Item) bool { return item.RecordStart != nil }) {
			alone = append(alone, l)
		} else {
			together = append(together, l)
		}
	}
	run := runner{invocation: inv, handlers: ctx, handOff: handOff}
	run.together(together)
	run.alone(alone)
	inv.settleLast(handOff)
}

func (inv *invocation) open(ctx context.Context) {
	// A slow ledger may use half of the slack, so that fresh messages still run.
	if !inv.lastStart.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(inv.lastStart), inv.Settings.Handling.Reserve)/2)
		defer cancel()
	}
	inv.items = inv.batch.Open(ctx, inv.reportHandOff)
	for _, item := range inv.items {
		if start := item.Unfinished; start != nil {
			inv.record(item, crashOf(*start, item.History.NextAttempt()), start.At)
		}
		inv.readTiming(item)
	}
}

// runner works through lanes. Handlers run under one context and the calls
// that Siding makes between them under the other.
type runner struct {
	*invocation
	handlers, handOff context.Context
	sandbox           *sandbox
	// oneByOne is set while no other lane runs.
	oneByOne bool
}

// together runs lanes side by side, up to the concurrency limit.
func (r runner) together(lanes []lane) {
	slices.SortStableFunc(lanes, func(a, b lane) int { return cmp.Compare(b[0].Deliveries, a[0].Deliveries) })
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(r.Settings.Handling.Concurrency, len(lanes)) {
		workers.Go(func() {
			r := r
			r.sandbox = &sandbox{}
			defer r.sandbox.dismiss()
			for i := next.Add(1) - 1; i < int64(len(lanes)); i = next.Add(1) - 1 {
				r.lane(lanes[i])
			}
		})
	}
	workers.Wait()
}

// alone runs lanes that hold a suspect, one message at a time. Known hazards go
// last, where they hold up nobody.
func (r runner) alone(lanes []lane) {
	r.sandbox, r.oneByOne = &sandbox{}, true
	defer r.sandbox.dismiss()
	var hazards []lane
	for _, l := range lanes {
		if slices.ContainsFunc(l, func(item *Item) bool { return item.History.IsHazard() }) {
			hazards = append(hazards, l)
		} else {
			r.lane(l)
		}
	}
	for _, l := range hazards {
		r.lane(l)
	}
}

// lane takes items in order until one is left unfinished.
func (r runner) lane(l lane) {
	for i, item := range l {
		if item.settled {
			return // handed back to make way for a known hazard
		}
		r.step(item)
		followers := l[i+1:]
		if item.Fate == doomed && len(followers) > 0 {
			r.sendLetters(r.handOff, l[i:i+1]) // they may run only once it is durable
		}
		if item.Fate != Finished {
			for _, follower := range followers {
				follower.Fate, follower.Until = Behind, item.Until
			}
			return
		}
	}
}

// step runs an item once, if it is due, and gives it a fate.
func (r runner) step(item *Item) {
	if item.Fate == Finished {
		return
	}
	verdict := r.decide(item)
	if verdict.Action == retry.Run {
		if !r.mayStart(item) {
			item.Until = r.Now()
			return
		}
		result := r.call(r.handlers, r.sandbox, item)
		if result.Outcome == letter.OutcomeHandled {
			r.metrics.Add(settings.MetricHandled, 1)
			item.finish(ledger.Handled)
			return
		}
		result.Shared = item.RecordStart == nil && len(r.items) > 1
		r.record(item, result, r.Now())
		verdict = r.decide(item)
		// Giving up now would let the rest of its key run beside the hung handler.
		if item.Abandoned && item.Lane != "" && verdict.Action != retry.Run && verdict.Action != retry.Wait {
			item.History.Hung, item.History.NotBefore = true, r.Now().UTC().Add(r.Settings.Handling.Reserve)
			verdict = retry.Verdict{Action: retry.Wait}
		}
	}
	r.apply(item, verdict)
}

func (r runner) mayStart(item *Item) bool {
	// An abandoned handler may hold a lock that this one needs, or crash in its name.
	if r.engine.MustExit() || !r.hasTime() {
		return false
	}
	// A fresh message behind a suspect must not crash in the suspect's name.
	if item.RecordStart == nil && (!r.oneByOne || !slices.ContainsFunc(r.items, (*Item).hasOpenStart)) {
		return true
	}
	ctx, cancel := awsdeps.WithHalfDeadline(r.handOff)
	defer cancel()
	r.clearWayFor(ctx, item)
	if !r.hasTime() {
		return false
	}
	if item.RecordStart != nil {
		r.recordStart(item)
	}
	return true
}

func (r runner) recordStart(item *Item) {
	handling, now := r.Settings.Handling, r.Now().UTC()
	start := ledger.Start{At: now, RequestID: r.requestID, Until: now.Add(handling.Timeout + handling.Reserve)}
	// It runs even if this write seems to fail. The write may have landed, and
	// a recorded start with no run would be charged as a crash.
	ctx, cancel := context.WithTimeout(r.handOff, handling.Reserve/graceShare)
	defer cancel()
	if err := item.RecordStart(ctx, start); err != nil {
		r.reportHandOff("record the start", item.Message.ID, err)
	}
}

// clearWayFor settles all that is decided, so that a crash of next repeats
// nothing. Before a known hazard it also hands back the other lanes.
func (r runner) clearWayFor(ctx context.Context, next *Item) {
	var ready []*Item
	for _, item := range r.items {
		if item == next || item.settled {
			continue
		}
		if undecided := item.Fate == Untried && item.Until.IsZero(); undecided {
			if item.Lane == next.Lane || !next.History.IsHazard() {
				continue
			}
			item.Until = r.Now()
		}
		ready = append(ready, item)
	}
	if len(ready) > 0 {
		r.settle(ctx, ready, true)
	}
}

func (inv *invocation) hasTime() bool {
	return inv.lastStart.IsZero() || time.Now().Before(inv.lastStart)
}
