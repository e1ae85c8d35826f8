package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// erasedOf returns the jobs whose letters have left the archive.
func (r *run) erasedOf(ctx context.Context, jobs []*job) (map[*job]bool, error) {
	if r.Erased == nil || len(jobs) == 0 {
		return nil, nil
	}
	items := make([]Item, len(jobs))
	for i, j := range jobs {
		items[i] = j.Item
	}
	gone, err := r.Erased(ctx, items)
	if err != nil {
		return nil, fmt.Errorf("read the selected letters: %w", err)
	}
	erased := map[*job]bool{}
	for i, j := range jobs {
		erased[j] = gone[i]
	}
	return erased, nil
}

// skipErased takes unsent jobs, and skips those whose letters have left the archive. It returns the skipped jobs.
func (r *run) skipErased(ctx context.Context, jobs []*job) (map[*job]bool, error) {
	erased, err := r.erasedOf(ctx, jobs)
	for _, j := range jobs {
		if erased[j] {
			r.counts.Skipped++
			r.counts.Erased++
			r.setLeased(j, false)
			r.queue.end(j, false)
		}
	}
	return erased, err
}

// outcomeErased stands in for the outcome of a letter that was erased after it was sent. The erase may have deleted the
// real outcome.
const outcomeErased ledger.Ending = "erased"

// addErased gives outcomeErased to each job that has no outcome and whose letter has left the archive.
func (r *run) addErased(ctx context.Context, jobs []*job, outcomes map[string]ledger.Outcome) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return outcomes[j.sentAs()].Ending != "" })
	erased, err := r.erasedOf(ctx, jobs)
	for _, j := range jobs {
		if erased[j] {
			outcomes[j.sentAs()] = ledger.Outcome{Ending: outcomeErased}
		}
	}
	return err
}

// dropErased returns the claimed letters that are known to be still in the archive. It ends the other letters' leases, by setting
// each lease's end to its start. An erase removes letters and then waits for their leases to end. Because this check comes after
// the claim, no letter is sent after its erase has finished.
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
