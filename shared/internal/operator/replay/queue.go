package replay

import (
	"cmp"
	"slices"
	"time"
)

// job is an Item and its state during a run.
type job struct {
	Item
	group *orderingGroup
	fix   *causeState
	// The trial field is true if the letter is part of the trial. The own field is true if this run sent the letter.
	trial, own bool
	// unconfirmed is true if the reply to this run's send was lost.
	unconfirmed bool
	// leased is true if another run held a lease on the letter at the last check.
	leased bool
	// watchedSince is when an adopted DLQ's letter was first known to have been received.
	watchedSince time.Time
}

// causeState tracks the letters that share a consumer and a cause. A fix for one cause may not fix another, so each cause's
// letters are sent one at a time until one of them succeeds.
type causeState struct {
	// proven is true once a letter with this cause has succeeded.
	proven bool
	// inFlight counts the letters that were taken and have not ended.
	inFlight int
	// waiting holds the groups that must wait until this cause's in-flight letter has ended.
	waiting []*orderingGroup
}

// queue decides which letters may be sent next. At any time a group is ready, waiting for
// its cause, postponed, or waiting for the outcome of its first letter.
type queue struct {
	groups []*orderingGroup
	ready  []*orderingGroup
	// postponed groups start with a letter that another run has a lease on.
	postponed []*orderingGroup
	// trial counts the letters of the trial that have not ended.
	trial int
}

// usualTrial is the size of the trial. It grows towards MaxTrial only to include a letter of every cause.
const usualTrial = 10

func newQueue(jobs []*job, consumers map[string]Consumer) *queue {
	q := &queue{groups: groupsOf(jobs, consumers)}
	q.pickTrial()
	for _, g := range q.groups {
		q.offer(g)
	}
	return q
}

// pickTrial chooses the trial by taking a letter from each cause in turn. Choosing a letter also adds the earlier
// letters of its group, so letters near the front of a group are preferred.
func (q *queue) pickTrial() {
	type candidate struct {
		*job
		depth int
	}
	var all []candidate
	for _, g := range q.groups {
		for depth, j := range g.jobs[:min(len(g.jobs), MaxTrial)] {
			all = append(all, candidate{j, depth})
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.depth, b.depth) })
	sampled := map[*causeState]int{}
	for round := range usualTrial {
		limit := usualTrial
		if round == 0 {
			limit = MaxTrial
		}
		for _, c := range all {
			if c.trial || sampled[c.fix] > round {
				continue
			}
			added := slices.DeleteFunc(slices.Clone(c.group.jobs[:c.depth+1]), func(j *job) bool { return j.trial })
			if q.trial+len(added) > limit {
				continue
			}
			for _, j := range added {
				j.trial = true
				sampled[j.fix]++
			}
			q.trial += len(added)
		}
	}
}

// offer marks a group ready if its first letter may be sent in the current phase.
func (q *queue) offer(g *orderingGroup) {
	if head := g.head(); head != nil && (head.trial || q.trial == 0) {
		q.ready = append(q.ready, g)
	}
}

// take returns the next letter that may go, or nil.
func (q *queue) take() *job {
	for len(q.ready) > 0 {
		j := q.ready[0].head()
		q.ready = q.ready[1:]
		if j.trial || j.fix.proven || j.fix.inFlight == 0 {
			j.fix.inFlight++
			return j
		}
		j.fix.waiting = append(j.fix.waiting, j.group)
	}
	return nil
}

// postpone puts back a letter that another run has claimed. Its group waits until release is called.
func (q *queue) postpone(j *job) {
	q.postponed = append(q.postponed, j.group)
	q.free(j.fix)
}

// release makes the postponed groups ready again.
func (q *queue) release() {
	q.ready, q.postponed = append(q.ready, q.postponed...), nil
}

// sent records that j was sent. If j is likely to succeed, the next letter in its group is ready at once. Otherwise that
// letter waits for j's outcome, so that the key stays in order if j fails and the run stops.
func (q *queue) sent(j *job) {
	if j.fix.proven && !j.trial {
		q.advance(j)
	}
}

// end records a letter's result. Call it once for each letter that was taken and not postponed.
func (q *queue) end(j *job, succeeded bool) {
	j.fix.proven = j.fix.proven || succeeded
	q.free(j.fix)
	q.advance(j)
	if !j.trial {
		return
	}
	if q.trial--; q.trial == 0 {
		for _, g := range q.groups {
			q.offer(g)
		}
	}
}

// advance moves j's group on to its next letter.
func (q *queue) advance(j *job) {
	if j.group.head() == j {
		j.group.next++
		q.offer(j.group)
	}
}

// free records that one of the cause's letters is no longer in flight. If the cause is known to be fixed, all its
// waiting groups become ready. Otherwise only one does.
func (q *queue) free(c *causeState) {
	c.inFlight--
	n := len(c.waiting)
	if !c.proven {
		n = min(n, 1)
	}
	q.ready, c.waiting = append(q.ready, c.waiting[:n]...), c.waiting[n:]
}
