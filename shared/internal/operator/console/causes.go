package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// listing is the data that the causes page and the letters page share.
type listing struct {
	Form  form
	Total int
	// The counts by status.
	Open, Replaying, Resolved, Discarded, Sent int
	Paging                                     paging
}

func (l *listing) count(status ops.Status, n int) {
	l.Total += n
	switch status {
	case ops.StatusOpen:
		l.Open += n
	case ops.StatusReplaying:
		l.Replaying += n
	case ops.StatusResolved:
		l.Resolved += n
	case ops.StatusSent:
		l.Sent += n
	case ops.StatusDiscarded:
		l.Discarded += n
	}
}

type causes struct {
	listing
	Chart chart
	Rows  []causeRow
}

// causeWidth is about two lines of the list on a laptop.
const causeWidth = 140

type causeRow struct {
	ops.Group
	Open             int
	Colour, Who, Why string
	Spark            []block
	// Excerpt is the part of the cause that distinguishes it from the other causes.
	Excerpt string
	// Search selects the letters that the row counts.
	Search search
}

func (c *Console) causesPage(w http.ResponseWriter, r *http.Request) error {
	s, filter, err := c.searchOf(r)
	view := &causes{listing: listing{Form: c.formFor("/", s)}}
	p := page{Title: "Causes", Tab: "causes", Search: s, Content: view, Problem: err}
	if err != nil {
		return c.render(w, r, "causes", p)
	}
	shown := c.revealable(r, &p)
	addBrakes(r, shown, &p)
	shown.OnPartial = func() { p.Notes = []string{ops.StoredOnlyNote} }
	read, err := c.groups.get(r, c.keyOf(s, shown), filter, shown.Groups)
	p.Damage, p.Notes, p.Problem, p.ReadAt = read.damage, append(p.Notes, read.notes...), err, read.at
	c.addBlocking(r, &p)

	// Causes with the most open letters come first.
	groups := slices.Clone(read.rows)
	slices.SortStableFunc(groups, func(a, b ops.Group) int { return cmp.Compare(b.Statuses[ops.StatusOpen], a.Statuses[ops.StatusOpen]) })
	for _, g := range groups {
		for status, n := range g.Statuses {
			view.count(status, n)
		}
	}
	view.Chart = chartOf(groups, s, read.filter)
	excerpts := ops.DistinguishEach(groups, func(g ops.Group) string { return g.Cause }, causeWidth)
	groups, view.Paging = onePage(groups, r, s)
	for i, g := range groups {
		rank := view.Paging.First - 1 + i
		view.Rows = append(view.Rows, causeRow{
			Search: s.withinCause(g.CauseID), Excerpt: excerpts[rank],
			Group: g, Open: g.Statuses[ops.StatusOpen], Colour: colourOf(rank), Spark: sparkOf(g.Histogram),
			Who: ops.Join(slices.Sorted(maps.Keys(g.Consumers))), Why: ops.Join(slices.Sorted(maps.Keys(g.Reasons))),
		})
	}
	return c.render(w, r, "causes", p)
}
