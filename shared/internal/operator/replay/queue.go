package replay

import (
	"cmp"
	"slices"
)

// job is an item in a run.
type job struct {
	Item
	lane *lane
	kind *kind
	// trial marks the letters of the trial, and own those that this run sent.
	trial, own bool
	// leased says that another run had a lease on it when it was last looked at.
	leased bool
}

// kind is the letters of one consumer and cause. A fix is proven for a kind,
// not for the run, so until one has succeeded they go one at a time.
type kind struct {
	proven bool
	// out counts those taken and not yet ended.
	out    int
	parked []*lane
}

// queue decides which letters may go next. A lane is in one place at a time:
// ready, parked, held, or with its head.
type queue struct {
	lanes []*lane
	ready []*lane
	// held lanes start with a letter that another run has a lease on.
	held []*lane
	// trial counts the letters of the trial that have not ended.
	trial int
}

const usualTrial = 10

func newQueue(jobs []*job, consumers map[string]Consumer) *queue {
	q := &queue{lanes: lanesOf(jobs, consumers)}
	q.pickTrial()
	for _, l := range q.lanes {
		q.offer(l)
	}
	return q
}

// pickTrial samples the kinds in turn. A letter takes those ahead of it in its
// lane along, so it prefers the letters nearest the front.
func (q *queue) pickTrial() {
	type candidate struct {
		*job
		depth int
	}
	var all []candidate
	for _, l := range q.lanes {
		for depth, j := range l.jobs[:min(len(l.jobs), MaxTrial)] {
			all = append(all, candidate{j, depth})
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.depth, b.depth) })
	sampled := map[*kind]int{}
	for round := range usualTrial {
		limit := usualTrial
		if round == 0 {
			limit = MaxTrial
		}
		for _, c := range all {
			if c.trial || sampled[c.kind] > round {
				continue
			}
			added := slices.DeleteFunc(slices.Clone(c.lane.jobs[:c.depth+1]), func(j *job) bool { return j.trial })
			if q.trial+len(added) > limit {
				continue
			}
			for _, j := range added {
				j.trial = true
				sampled[j.kind]++
			}
			q.trial += len(added)
		}
	}
}

// offer makes a lane ready, if it has a letter that may go in this phase.
func (q *queue) offer(l *lane) {
	if head := l.head(); head != nil && (head.trial || q.trial == 0) {
		q.ready = append(q.ready, l)
	}
}

// take returns the next letter that may go, or nil.
func (q *queue) take() *job {
	for len(q.ready) > 0 {
		j := q.ready[0].head()
		q.ready = q.ready[1:]
		if j.trial || j.kind.proven || j.kind.out == 0 {
			j.kind.out++
			return j
		}
		j.kind.parked = append(j.kind.parked, j.lane)
	}
	return nil
}

// hold takes back a letter that cannot go yet, until release.
func (q *queue) hold(j *job) {
	q.held = append(q.held, j.lane)
	q.free(j.kind)
}

func (q *queue) release() {
	q.ready, q.held = append(q.ready, q.held...), nil
}

// sent lets the next of j's lane follow at once if j is likely to succeed.
// Otherwise it waits for j's end, so that a stop leaves the key in order.
func (q *queue) sent(j *job) {
	if j.kind.proven && !j.trial {
		q.pass(j)
	}
}

// end is called once for each letter that was taken and not held.
func (q *queue) end(j *job, succeeded bool) {
	j.kind.proven = j.kind.proven || succeeded
	q.free(j.kind)
	q.pass(j)
	if !j.trial {
		return
	}
	if q.trial--; q.trial == 0 {
		for _, l := range q.lanes {
			q.offer(l)
		}
	}
}

func (q *queue) pass(j *job) {
	if j.lane.head() == j {
		j.lane.next++
		q.offer(j.lane)
	}
}

func (q *queue) free(k *kind) {
	k.out--
	n := len(k.parked)
	if !k.proven {
		n = min(n, 1)
	}
	q.ready, k.parked = append(q.ready, k.parked[:n]...), k.parked[n:]
}
