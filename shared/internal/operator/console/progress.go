package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

const (
	// refreshWithin is how long a page waits for the latest outcomes before it shows the older ones.
	refreshWithin = 10 * time.Second
	// A page refreshes itself quickly while its change runs, and slowly while it waits for anything else.
	quickRefresh = 500 * time.Millisecond
	slowRefresh  = 2 * time.Second

	noSuchChange = "This run of the console has made no such change. Each letter's page has its own history."
)

func (c *Console) changesPage(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), refreshWithin)
	defer cancel()
	c.changes.refresh(ctx, func(string) bool { return true })
	return c.render(w, r, "changes", page{Title: "Changes", Tab: "changes", Refresh: slowRefresh, Content: c.changes.all()})
}

// shownChange is a change with its consequences, for display.
type shownChange struct {
	change
	// Released counts the keys that no longer wait behind the change's letters. Blocking counts the keys that still do.
	Released      int
	Blocking      ops.Blocking
	BlocksUnknown error
	// Retry is the latest retry of this change.
	Retry *change
}

func (c *Console) changePage(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), refreshWithin)
	defer cancel()
	c.changes.refresh(ctx, func(id string) bool { return id == r.PathValue("id") })
	found := c.changes.find(r.PathValue("id"))
	if found == nil {
		return refusef(http.StatusNotFound, noSuchChange)
	}
	view := &shownChange{change: c.masked(ctx, *found)}
	for _, later := range slices.Backward(c.changes.all()) {
		if later.earlier == view.ID {
			view.Retry = &later
		}
	}
	p := page{Title: view.Name() + ": " + view.State().Word, Tab: "changes", Damage: view.damage, Refresh: quickRefresh, Content: view}
	if !view.Running() {
		var before int
		before, view.Blocking, view.BlocksUnknown = c.stage.StillBlocked(ctx, view.selection)
		view.Released, p.Refresh = before-view.Blocking.Keys, 0
		if view.Progress.Unsettled() || view.Blocking.Keys > 0 || (view.Retry != nil && view.Retry.Running()) {
			p.Refresh = slowRefresh
		}
	}
	return c.render(w, r, "change", p)
}

// masked applies the current masks to a change. An edited body needs them because it may have been typed with the values
// revealed. The causes of failures were masked when they arrived. If the masks have changed since then, each cause is hidden
// completely, because partial masking would need the cause's message.
func (c *Console) masked(ctx context.Context, ch change) change {
	if !ch.Edit && len(ch.Progress.Failures)+len(ch.Progress.OthersFailures) == 0 {
		return ch
	}
	view := c.view(ctx, false)
	ch.Typed.Body = view.MaskBody(ch.Typed.Body)
	if view.MasksVersion() == ch.masks {
		return ch
	}
	for _, failures := range []*[]replay.Failure{&ch.Progress.Failures, &ch.Progress.OthersFailures} {
		*failures = slices.Clone(*failures)
		for i := range *failures {
			(*failures)[i].Cause = redact.Mark
		}
	}
	return ch
}

func (c *Console) stop(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if c.changes.find(id) == nil {
		return refusef(http.StatusNotFound, noSuchChange)
	}
	c.changes.halt(func(running string) bool { return running == id })
	http.Redirect(w, r, "/changes/"+id, http.StatusSeeOther)
	return nil
}

// AgainURL returns the URL of a new preview of the same letters, with this change's form filled in. If an edited copy
// failed, the preview is of the copy's letter.
func (c change) AgainURL() string {
	s, pairs := c.sameLetters(), []string{againParameter, c.ID}
	if c.Verb == verbRestore {
		s["status"] = c.Search["status"] // the status filter decides whether letters that were already sent are reopened
	}
	if c.Progress.NewLetter != "" {
		s = search{"consumer": c.Causes[0].Consumer, "id": c.Progress.NewLetter}
	}
	if c.Edit {
		pairs = append(pairs, "edit", "1", "reveal", c.reveal)
	}
	return s.URL("/"+c.Verb, pairs...)
}

// Took is how long the change has run.
func (c change) Took() time.Duration {
	if c.Running() {
		return time.Since(c.Began).Round(time.Second)
	}
	return c.Ended.Sub(c.Began).Round(100 * time.Millisecond)
}

// Meter returns the segments of the progress bar.
func (c change) Meter() (blocks []block) {
	p, x := c.Progress, percent(0)
	for _, part := range []struct {
		tone  string
		count int
	}{{"good", p.Succeeded}, {"bad", p.FailedAgain}, {"live", p.Pending + p.Unconfirmed}, {"soft", p.Skipped + p.NotBack + p.ErasedAfterSend}} {
		width := share(part.count, p.Selected)
		blocks, x = append(blocks, block{X: x, Width: width, Height: 100, Colour: part.tone}), x+width
	}
	return blocks
}
