package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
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
	// LastHour and HourBefore are the counts that Trend compares.
	LastHour   int `json:"last_hour"`
	HourBefore int `json:"hour_before"`
	// Histogram has the same start, step and length in all groups of one call.
	Histogram Histogram `json:"histogram"`
	// Example is the latest of the letters.
	Example Summary `json:"example"`

	example archive.Place
}

// Trend says whether a cause is still happening.
type Trend string

// The trends.
const (
	TrendNew     Trend = "new" // every letter is from the last hour
	TrendRising  Trend = "rising"
	TrendSteady  Trend = "steady"
	TrendFalling Trend = "falling"
	TrendQuiet   Trend = "quiet" // no letter is from the last hour
)

func (g *Group) trend() Trend {
	switch {
	case g.LastHour == 0:
		return TrendQuiet
	case g.LastHour == g.Count:
		return TrendNew
	case 2*g.LastHour > 3*g.HourBefore:
		return TrendRising
	case 3*g.LastHour < 2*g.HourBefore:
		return TrendFalling
	default:
		return TrendSteady
	}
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

// facet holds the fields that many letters have in common. Each letter stores only its
// facet's number, which saves memory.
type facet struct {
	consumer, causeID string
	reason            letter.Reason
	status            Status
}

// member is one letter in a group, as numbers for its facet and archive object, and its line there.
type member struct{ facet, object, line int32 }

// numbering gives each distinct value a small number.
type numbering[T comparable] struct {
	numbers map[T]int32
	values  []T
}

func (n *numbering[T]) of(value T) int32 {
	number, known := n.numbers[value]
	if !known {
		number = int32(len(n.values))
		n.numbers[value], n.values = number, append(n.values, value)
	}
	return number
}

// Groups counts the selected letters by cause, the largest group first.
func (s *Stage) Groups(ctx context.Context, f Filter) ([]Group, Damage, error) {
	search := s.search(f)
	facets, objects := numbering[facet]{numbers: map[facet]int32{}}, numbering[string]{numbers: map[string]int32{}}
	causes := map[string]string{}
	members, err := latest(ctx, search, func(c *storedCopy) member {
		causes[c.head.CauseID] = c.head.Cause
		return member{facets.of(facet{c.head.Consumer, c.head.CauseID, c.head.Reason, c.head.Status}), objects.of(c.place.Object), int32(c.place.Line)}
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
		first, last = earlier(first, at), later(last, at)
	}
	byCause := map[string]*Group{}
	examples := map[*Group]Status{}
	for at, m := range members {
		fields := facets.values[m.facet]
		g := byCause[fields.causeID]
		if g == nil {
			g = &Group{
				CauseID: fields.causeID, Cause: causes[fields.causeID], FirstSeen: at, Histogram: newHistogram(first, last.In(f.zone())),
				Statuses: map[Status]int{}, Consumers: map[string]int{}, Reasons: map[letter.Reason]int{},
			}
			byCause[fields.causeID] = g
		}
		place := archive.Place{Object: objects.values[m.object], Line: int(m.line)}
		if cmp.Or(at.Compare(g.LastSeen), cmp.Compare(place.Object, g.example.Object), cmp.Compare(place.Line, g.example.Line)) > 0 {
			g.LastSeen, g.example, examples[g] = at, place, fields.status
		}
		g.add(fields, at, search.now)
	}

	byExample := map[archive.Place]*Group{}
	for _, g := range byCause {
		byExample[g.example] = g
	}
	err = search.load(ctx, maps.Keys(byExample), func(l archive.Stored) error {
		g := byExample[l.Place]
		g.Example = summaryOf(&l.Letter)
		g.Example.Status = examples[g]
		return nil
	})
	var groups []Group
	for _, g := range byCause {
		g.Trend = g.trend()
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.CauseID, b.CauseID)) })
	return groups, search.damage, err
}

func (g *Group) add(fields facet, at, now time.Time) {
	g.Count++
	g.Statuses[fields.status]++
	g.Consumers[fields.consumer]++
	g.Reasons[fields.reason]++
	g.FirstSeen = earlier(g.FirstSeen, at)
	g.Histogram.Counts[(at.Unix()-g.Histogram.Start.Unix())/g.Histogram.StepSeconds]++
	switch age := now.Sub(at); {
	case age < time.Hour:
		g.LastHour++
	case age < 2*time.Hour:
		g.HourBefore++
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
