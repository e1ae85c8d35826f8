package console

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

type letters struct {
	listing
	// Cause is the cause's text. It is set if the search selects a cause by its ID.
	Cause string
	// Common lists the values that many of that cause's letters share. It is set only on the first page.
	Common []ops.CommonValue
	Rows   []ops.Summary
}

func (c *Console) lettersPage(w http.ResponseWriter, r *http.Request) error {
	s, filter, err := c.searchOf(r)
	view := &letters{listing: listing{Form: c.formFor("/letters", s)}}
	p := page{Title: "Letters", Tab: "letters", Search: s, Content: view, Problem: err}
	if err != nil {
		return c.render(w, r, "letters", p)
	}
	masked := c.view(r.Context(), false)
	addBrakes(r, masked, &p)
	read, err := c.letters.get(r, c.keyOf(s, masked), filter, c.stage.List)
	p.Damage, p.Notes, p.Problem, p.ReadAt = read.damage, slices.Clone(read.notes), err, read.at
	c.addBlocking(r, &p)
	for _, l := range read.rows {
		view.count(l.Status, 1)
	}
	var shown []ops.Listed
	if shown, view.Paging = onePage(read.rows, r, s); err == nil {
		var damage ops.Damage
		if view.Rows, damage, p.Problem = masked.Summaries(r.Context(), shown); len(p.Damage) == 0 {
			p.Damage = damage
		}
	}
	for _, l := range view.Rows {
		if l.CauseID == filter.Cause {
			view.Cause = l.Cause
		}
	}
	if view.Cause != "" && view.Paging.First == 1 && p.Problem == nil {
		if view.Common, err = masked.Common(r.Context(), read.rows); err != nil {
			p.Notes = append(p.Notes, "What these letters have in common could not be read: "+err.Error())
		}
	}
	return c.render(w, r, "letters", p)
}

const rowsPerPage = 100

// paging says which rows a page shows. First and Last count from 1.
type paging struct {
	First, Last, Of int
	Previous, Next  string
}

// onePage returns the requested page of rows. A page past the end gives the last page,
// because a list can shrink between requests.
func onePage[T any](rows []T, r *http.Request, s search) ([]T, paging) {
	last := max(1, (len(rows)+rowsPerPage-1)/rowsPerPage)
	n, _ := strconv.Atoi(r.URL.Query().Get("page")) // a missing or invalid number means the first page
	n = min(max(n, 1), last)
	p := paging{First: (n-1)*rowsPerPage + 1, Last: min(n*rowsPerPage, len(rows)), Of: len(rows)}
	reveal := revealOf(r)
	if n > 1 {
		p.Previous = s.URL(r.URL.Path, "page", strconv.Itoa(n-1), "reveal", reveal)
	}
	if n < last {
		p.Next = s.URL(r.URL.Path, "page", strconv.Itoa(n+1), "reveal", reveal)
	}
	return rows[p.First-1 : p.Last], p
}

// shortID abbreviates an ID. For a UUID it keeps the start, because the CLI accepts that prefix. For any other ID it
// keeps the end, which is usually the part that differs.
func shortID(id string) string {
	const most = 24
	switch runes := []rune(id); {
	case uuid.Validate(id) == nil:
		return id[:8]
	case len(runes) > most:
		return "…" + string(runes[len(runes)-most+1:])
	default:
		return id
	}
}
