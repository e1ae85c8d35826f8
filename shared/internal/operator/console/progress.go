package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// refreshWithin is how long a page waits for the latest outcomes before it shows the older ones.
const refreshWithin = 10 * time.Second

func (c *Console) changesPage(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), refreshWithin)
	defer cancel()
	c.changes.refresh(ctx, func(string) bool { return true })
	return c.render(w, "changes", page{Title: "Changes", Tab: "changes", Content: c.changes.all()})
}

func (c *Console) changePage(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), refreshWithin)
	defer cancel()
	c.changes.refresh(ctx, func(id string) bool { return id == r.PathValue("id") })
	found := c.changes.find(r.PathValue("id"))
	if found == nil {
		return refusef(http.StatusNotFound, "This run of the console has made no such change. Each letter's page has its own history.")
	}
	return c.render(w, "change", page{Title: found.Name() + ": " + found.State().Word, Tab: "changes", Damage: found.damage, Content: found})
}

func (c *Console) stop(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if c.changes.find(id) == nil {
		return refusef(http.StatusNotFound, "This run of the console has made no such change.")
	}
	c.changes.halt(func(running string) bool { return running == id })
	http.Redirect(w, r, "/changes/"+id, http.StatusSeeOther)
	return nil
}

// state describes a change's progress. Tone is a CSS class.
type state struct{ Word, Tone, Sentence string }

// State says where the change stands, and what to do next.
func (c change) State() state {
	switch p := c.Progress; {
	case c.Running() && c.Halted:
		return state{"stopping", "live", "Finishing what is half done."}
	case c.Running() && c.Verb != verbReplay:
		return state{"running", "live", "Writing each letter's status."}
	case c.Running() && p.Phase == replay.Sending:
		return state{"sending", "live", "The trial is over. The rest are going under the rate limit."}
	case c.Running() && p.Phase == replay.Waiting:
		return state{"waiting", "live", "Waiting for the handler's last outcomes."}
	case c.Running():
		return state{"trial", "live", "A small trial goes first. The rest wait for its outcomes."}
	case p.NewLetter != "":
		return state{"failed again", "bad", "The edited copy failed. It is a new letter in the original's place, and can be opened once it is archived."}
	case c.Halted && errors.Is(c.Err, context.Canceled) && c.Verb == verbReplay:
		return state{"stopped", "warn", "You stopped it." + outlook(p)}
	case errors.Is(c.Err, replay.ErrFailedAgain) && p.FailedAgain == 0:
		return state{"stopped", "warn", capital(describe(c.Err)) + "." + outlook(p)}
	case errors.Is(c.Err, replay.ErrFailedAgain):
		return state{"failed again", "bad", capital(describe(c.Err)) + ".\nFix the cause, or discard those letters, and try again." + outlook(p)}
	case c.Halted && errors.Is(c.Err, context.Canceled):
		return state{"stopped", "warn", "You stopped it. What it had changed stays changed."}
	case c.Err != nil:
		return state{"stopped", "bad", describe(c.Err)}
	case p.Erased > 0:
		return state{"done", "warn", fmt.Sprintf("Skipped %s, of which %s had been erased or had expired.", counted(p.Skipped, "letter"), number(p.Erased))}
	case p.Skipped > 0:
		return state{"done", "warn", fmt.Sprintf("Someone else got to %s first.", counted(p.Skipped, "letter"))}
	case p.NotBack > 0:
		return state{"sent", "warn", "None has come back. Siding cannot see whether a letter of an adopted DLQ was handled; one that comes back later is open again."}
	case c.Verb == verbReplay:
		return state{"done", "good", "Every letter was handled, and is now resolved."}
	case c.Verb == verbDiscard:
		return state{"done", "good", "Discarded letters stay in the archive, and can be restored."}
	default:
		return state{"done", "good", "Restored letters are open again."}
	}
}

// outlook says what becomes of the letters that a replay did not finish.
func outlook(p replay.Progress) (text string) {
	if p.Pending > 0 {
		text += " Pending letters will still run, and are counted here as they end."
	}
	if p.Unsent > 0 {
		text += " Those not sent are still open."
	}
	return text
}

// Live is true while the change's figures can still alter.
func (c change) Live() bool { return c.Running() || c.Progress.Unsettled() }

// AgainURL returns the address of a new preview, with this change's form filled in. After a
// failed edit that is a preview of the new letter.
func (c change) AgainURL() string {
	s, pairs := c.Search, []string{againParameter, c.ID}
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
	}{{"good", p.Succeeded}, {"bad", p.FailedAgain}, {"live", p.Pending + p.Unconfirmed}, {"soft", p.Skipped + p.NotBack}} {
		width := share(part.count, p.Selected)
		blocks, x = append(blocks, block{X: x, Width: width, Height: 100, Colour: part.tone}), x+width
	}
	return blocks
}
