package replay

import (
	"context"
	"sync"
)

// remainder is what is left of a run that ended before all of its letters had an outcome.
type remainder struct {
	mu  sync.Mutex
	run *run
}

// remainder returns a run with only the letters that r sent and that have no outcome yet, or nil if there are none. It
// copies those letters so that the rest of the selection can be freed.
func (r *run) remainder(final Progress) *remainder {
	deps := Deps{Table: r.Table, Clock: r.Clock, ArchivedReplays: r.ArchivedReplays, MaskCause: r.MaskCause}
	rest := &run{Deps: deps, began: r.began, lastActivity: r.lastActivity, counts: final.clone()}
	for _, j := range r.pending {
		if j.own && r.adopted(j) == nil {
			left := &job{Item: j.Item, own: true, unconfirmed: j.unconfirmed}
			left.Underway = true
			rest.pending = append(rest.pending, left)
		}
	}
	if len(rest.pending) == 0 {
		return nil
	}
	return &remainder{run: rest}
}

// Unsettled reports whether p is a run's final result, and some of its letters' outcomes may still arrive.
func (p Progress) Unsettled() bool { return p.rest != nil && p.Pending+p.Unconfirmed > 0 }

// Refresh returns p updated with the outcomes that have arrived since the run ended. It sends nothing. It may be called
// often and concurrently. The counts are valid even with an error.
func (p Progress) Refresh(ctx context.Context) (now Progress, err error) {
	if !p.Unsettled() {
		return p, nil
	}
	p.rest.mu.Lock()
	defer p.rest.mu.Unlock()
	r := p.rest.run
	if r.pollDue() {
		err = r.poll(ctx)
	}
	now = r.tally()
	now.rest = p.rest
	return now, err
}
