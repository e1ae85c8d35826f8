package replay

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// skipErased counts and ends the jobs whose letters have left the archive, and returns them.
func (r *run) skipErased(ctx context.Context, jobs []*job) (map[*job]bool, error) {
	if r.Erased == nil || len(jobs) == 0 {
		return nil, nil
	}
	items := make([]Item, len(jobs))
	for i, j := range jobs {
		items[i] = j.Item
	}
	gone, err := r.Erased(ctx, items)
	if err != nil {
		return nil, fmt.Errorf("read the letters to send: %w", err)
	}
	erased := map[*job]bool{}
	for i, j := range jobs {
		if gone[i] {
			erased[j] = true
			r.counts.Skipped++
			r.counts.Erased++
			r.setLeased(j, false)
			r.queue.end(j, false)
		}
	}
	return erased, nil
}

// dropErased returns the claimed letters that are known to be still in the archive, and ends the
// others' leases, which began at the given time. An erase removes letters and then waits for their
// leases, so checking after the claim means that nothing is sent once an erase has ended.
func (r *run) dropErased(ctx context.Context, claimed []*outgoing, began time.Time) (kept []*outgoing, _ error) {
	jobs := make([]*job, len(claimed))
	for i, o := range claimed {
		jobs[i] = o.job
	}
	erased, err := r.skipErased(ctx, jobs)
	var dropped []*outgoing
	for _, o := range claimed {
		if err != nil || erased[o.job] {
			o.record.Claim.Until, dropped = began, append(dropped, o)
		} else {
			kept = append(kept, o)
		}
	}
	return kept, cmp.Or(err, r.save(ctx, dropped))
}
