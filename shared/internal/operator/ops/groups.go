package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

// Group is the selected letters that have one cause.
type Group struct {
	CauseID string `json:"cause_id"`
	Cause   string `json:"cause"`
	Count   int    `json:"count"`
	// Statuses, Consumers and Reasons are three breakdowns of Count.
	Statuses  map[Status]int        `json:"statuses"`
	Consumers map[string]int        `json:"consumers"`
	Reasons   map[letter.Reason]int `json:"reasons"`
	FirstSeen time.Time             `json:"first_seen"`
	LastSeen  time.Time             `json:"last_seen"`
	Trend     Trend                 `json:"trend"`
	// LastHour and HourBefore are the counts that Trend compares. They and Trend ignore the filter.
	LastHour   int `json:"last_hour"`
	HourBefore int `json:"hour_before"`
	// Histogram has the same start, step and length in all groups of one call.
	Histogram Histogram `json:"histogram"`
	// Example is the latest of the letters.
	Example Summary `json:"example"`
	// Common is set by View.ExplainGroups.
	Common []CommonValue `json:"common,omitempty"`

	example  archive.Place
	activity activity
}

// Histogram counts letters by the time of their latest failure.
type Histogram struct {
	Start       time.Time `json:"start"`
	StepSeconds int64     `json:"step_seconds"`
	Counts      []int     `json:"counts"`
}

const histogramBars = 24

// newHistogram picks the shortest round step that covers first to last. Steps are round
// in last's time zone, so that a day's bar starts at midnight there.
func newHistogram(first, last time.Time) Histogram {
	const minute, hour, day = 60, 3600, 86400
	steps := []int64{10, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 6 * hour, 12 * hour, day}
	_, offset := last.Zone()
	for step := steps[0]; ; {
		if start := ((last.Unix()+int64(offset))/step-histogramBars+1)*step - int64(offset); start <= first.Unix() {
			return Histogram{time.Unix(start, 0).UTC(), step, make([]int, histogramBars)}
		}
		if next := slices.Index(steps, step) + 1; 0 < next && next < len(steps) {
			step = steps[next]
		} else {
			step *= 2
		}
	}
}

// facet holds the fields that many letters have in common.
type facet struct {
	consumer, causeID string
	reason            letter.Reason
	status            Status
}

// tally counts the letters of one facet.
type tally struct {
	group  *Group
	status Status
	count  int
}

// member is one letter in a group.
type member struct {
	*tally
	place archive.Place
}

// Groups counts the selected letters by cause, the largest group first.
func (s *Stage) Groups(ctx context.Context, f Filter) ([]Group, Damage, error) {
	search := s.search(f)
	tallies, byCause := map[facet]*tally{}, map[string]*Group{}
	members, err := latest(ctx, search, func(c *storedCopy) member {
		fields := facet{c.head.Consumer, c.head.CauseID, c.head.Reason, c.head.Status}
		t := tallies[fields]
		if t == nil {
			if byCause[fields.causeID] == nil {
				byCause[fields.causeID] = &Group{
					CauseID: fields.causeID, Cause: c.head.Cause,
					Statuses: map[Status]int{}, Consumers: map[string]int{}, Reasons: map[letter.Reason]int{},
				}
			}
			t = &tally{group: byCause[fields.causeID], status: fields.status}
			tallies[fields] = t
		}
		return member{t, c.place}
	})
	if err != nil {
		return nil, search.damage, err
	}
	end := search.now
	if !f.Until.IsZero() && f.Until.Before(end) {
		end = f.Until.Add(-1)
	}
	first, last := end, end
	for at := range members {
		first, last = earlier(first, at), retry.Later(last, at)
	}
	for at, m := range members {
		if m.group.Count == 0 {
			m.group.FirstSeen, m.group.Histogram = at, newHistogram(first, last.In(f.zone()))
		}
		m.add(at)
	}
	for fields, t := range tallies {
		if t.count > 0 {
			t.group.Statuses[fields.status] += t.count
			t.group.Consumers[fields.consumer] += t.count
			t.group.Reasons[fields.reason] += t.count
		}
	}
	maps.DeleteFunc(byCause, func(_ string, g *Group) bool { return g.Count == 0 }) // all of its letters were superseded
	if err := search.setTrends(ctx, byCause); err != nil {
		return nil, search.damage, err
	}
	err = search.loadExamples(ctx, byCause)
	var groups []Group
	for _, g := range byCause {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.CauseID, b.CauseID)) })
	return groups, search.damage, err
}

func (m member) add(at time.Time) {
	g := m.group
	m.count++
	g.Count++
	g.FirstSeen = earlier(g.FirstSeen, at)
	g.Histogram.Counts[(at.Unix()-g.Histogram.Start.Unix())/g.Histogram.StepSeconds]++
	if !at.Before(g.LastSeen) && cmp.Or(at.Compare(g.LastSeen), m.place.Compare(g.example)) > 0 {
		g.LastSeen, g.example, g.Example.Status = at, m.place, m.status
	}
}

// loadExamples reads each group's latest letter. If that letter has just expired, the group's example is left empty.
func (s *search) loadExamples(ctx context.Context, byCause map[string]*Group) error {
	byPlace := map[archive.Place]*Group{}
	for _, g := range byCause {
		byPlace[g.example] = g
	}
	return s.loadParts(ctx, archive.Query{Places: slices.Collect(maps.Keys(byPlace)), SkipMissing: true}, headOf, func(l archive.Stored) error {
		example := &byPlace[l.Place].Example
		status := example.Status
		*example = summaryOf(&l.Letter)
		example.Status = status
		return nil
	})
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
