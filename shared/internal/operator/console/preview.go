package console

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// The changes that the console can make.
const (
	verbReplay  = "replay"
	verbDiscard = "discard"
	verbRestore = "restore"
)

const (
	maxEditableBytes = 1 << 20
	maxPreviewRows   = 20
	// againParameter holds the ID of an earlier change. The preview's form starts with that change's values.
	againParameter = "again"
)

// editable reports whether a browser's text box would return the body unaltered.
func editable(l ops.Letter) bool {
	body := l.Message.Body
	return l.MessageLost == "" && len(body) <= maxEditableBytes && utf8.ValidString(body) && !strings.ContainsAny(body, "\r\x00")
}

// choices holds the fields of a preview's form, as they were typed.
type choices struct {
	Note, Rate, Tolerate, Body string
	// Checked is what the operator found out about unknown outcomes: tookEffect, hadNoEffect or empty.
	Checked string
}

const tookEffect, hadNoEffect = "took-effect", "no-effect"

func choicesOf(r *http.Request) (choices, error) {
	if err := r.ParseForm(); err != nil {
		return choices{}, refusef(http.StatusBadRequest, "The form could not be read, so nothing was done: %w", err)
	}
	trimmed := func(name string) string { return strings.TrimSpace(r.PostForm.Get(name)) }
	return choices{
		Note: trimmed("note"), Rate: cmp.Or(trimmed("rate"), strconv.Itoa(replay.DefaultRate)), Tolerate: cmp.Or(trimmed("tolerate"), "0"),
		Checked: trimmed("checked"),
		// A browser sends each line break as CRLF. An editable body has no CR, so this restores its line breaks exactly.
		Body: strings.ReplaceAll(r.PostForm.Get("body"), "\r\n", "\n"),
	}, nil
}

type preview struct {
	*proposal
	Typed choices
	// Resumed is true if Typed is a draft.
	Resumed bool
	// Warned is true if the edited body drew a warning, so the operator must confirm again to send it.
	Warned   bool
	Shown    []ops.CauseCount
	MaxTrial int
}

func (c *Console) previewPage(verb string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if c.guard.readOnly {
			return refusef(http.StatusForbidden, readOnlyText)
		}
		earlier, r := c.takeEarlier(r)
		s, filter, err := c.searchOf(r)
		if err != nil {
			return err
		}
		p := &proposal{Verb: verb, Search: s, Edit: verb == verbReplay && r.URL.Query().Has("edit"), reveal: revealOf(r)}
		typed := choices{Rate: strconv.Itoa(replay.DefaultRate), Tolerate: "0"}
		if err = c.plan(r.Context(), p, filter); err == nil && p.Edit {
			typed.Body, err = c.bodyToEdit(r)
		}
		if earlier != nil {
			p.earlier = earlier.ID
		}
		draft, resumed := c.drafts.find(p.EditURL("/" + verb))
		if resumed = resumed && p.Edit; resumed {
			typed = draft
		} else if earlier != nil && earlier.Verb == verb && earlier.Edit == p.Edit {
			typed, resumed = earlier.Typed, p.Edit
		}
		if err != nil {
			problem := page{Title: p.Name(), Search: s, Damage: p.damage, Problem: err}
			if resumed {
				problem.Content = c.stage.View(p.reveal != "").MaskBody(typed.Body)
			}
			return c.explainMissing(w, r, problem)
		}
		c.changes.propose(p)
		return c.showPreview(w, r, preview{proposal: p, Typed: typed, Resumed: resumed}, nil)
	}
}

// takeEarlier removes againParameter from a request, and returns the change that the parameter names. The change is nil
// if this console did not make it.
func (c *Console) takeEarlier(r *http.Request) (*change, *http.Request) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || !query.Has(againParameter) {
		return nil, r // parseSearch reports a damaged address
	}
	earlier := c.changes.find(query.Get(againParameter))
	query.Del(againParameter)
	r = r.Clone(r.Context())
	r.URL.RawQuery = query.Encode()
	return earlier, r
}

func (c *Console) plan(ctx context.Context, p *proposal, filter ops.Filter) (err error) {
	switch p.Verb {
	case verbReplay:
		p.replay, p.damage, err = c.stage.PlanReplay(ctx, filter)
	case verbDiscard:
		p.status, p.damage, err = c.stage.PlanDiscard(ctx, filter)
	default:
		p.status, p.damage, err = c.stage.PlanRestore(ctx, filter)
	}
	switch {
	case err != nil:
		return err
	case p.replay != nil:
		p.Preview, p.selection, p.Refused = p.replay.Preview, p.replay.Selection(), p.replay.Refusal != nil
	default:
		p.Preview, p.selection, p.Releases = p.status.Preview, p.status.Selection(), p.status.Unreleased()
	}
	view := c.view(ctx, false)
	p.masks = view.MasksVersion()
	return view.MaskPreview(ctx, filter, &p.Preview)
}

func (c *Console) bodyToEdit(r *http.Request) (string, error) {
	l, _, _, err := c.find(r)
	if l.Masked {
		err = refusef(http.StatusBadRequest, "Parts of this letter are masked. Press Reveal on its page, and then edit it.")
	} else if err == nil && !editable(l.Letter) {
		err = refusef(http.StatusBadRequest, "A text box would alter this body. Download it, edit it, and use `siding replay ID --body FILE`.")
	}
	return l.Message.Body, err
}

func (c *Console) showPreview(w http.ResponseWriter, r *http.Request, view preview, problem error) error {
	p := view.proposal
	view.Shown, view.MaxTrial = p.Causes[:min(len(p.Causes), maxPreviewRows)], replay.MaxTrial
	return c.render(w, r, "preview", page{Title: p.Name(), Search: p.Search, Damage: p.damage, Problem: problem, Content: view})
}

// confirm starts a previewed change, on exactly the letters that the preview showed.
func (c *Console) confirm(w http.ResponseWriter, r *http.Request) error {
	typed, err := choicesOf(r)
	if err != nil {
		return err
	}
	id := r.PathValue("id")
	if p := c.changes.proposed(id); p != nil {
		o, err := typed.options(p)
		if p.Edit {
			c.drafts.save(p.EditURL("/"+p.Verb), typed)
			err = cmp.Or(err, c.stage.CheckEdit(typed.Body))
		}
		if err != nil {
			return c.showPreview(w, r, preview{proposal: p, Typed: typed}, refusal{err, http.StatusBadRequest})
		}
		if p.Edit && !r.PostForm.Has("anyway") {
			if warning, err := p.replay.EditWarning(r.Context(), typed.Body); err != nil {
				return c.showPreview(w, r, preview{proposal: p, Typed: typed}, err)
			} else if warning != "" {
				return c.showPreview(w, r, preview{proposal: p, Typed: typed, Warned: true}, refusef(http.StatusBadRequest, "%s Nothing was sent.", warning))
			}
		}
		c.changes.start(p, typed, p.work(o, typed))
	}
	// After a double click, the second request finds the change that the first one started.
	if c.changes.find(id) == nil {
		gone := refusef(http.StatusGone, "That preview is out of date, so nothing was done. Go back and reload it.")
		return c.render(w, r, "problem", page{Title: "Out of date", Problem: gone, Content: typed.Body})
	}
	http.Redirect(w, r, "/changes/"+id, http.StatusSeeOther)
	return nil
}

func (typed choices) options(p *proposal) (replay.Options, error) {
	rate, rateErr := strconv.ParseFloat(typed.Rate, 64)
	tolerate, tolerateErr := strconv.Atoi(typed.Tolerate)
	o := replay.Options{Note: typed.Note, Rate: rate, Tolerate: tolerate, Wait: true}
	switch {
	case p.Verb == verbDiscard && p.Letters > 0 && typed.Note == "":
		return o, errors.New("say why in the note, for whoever finds these letters next")
	case p.Verb == verbReplay && p.Unknown > 0 && typed.Checked != hadNoEffect:
		return o, ops.ErrUnchecked
	case rateErr != nil || !(rate > 0) || math.IsInf(rate, 0):
		return o, errors.New("the rate must be a number above 0")
	case tolerateErr != nil || tolerate < 0:
		return o, errors.New("the failures to allow must be a whole number, 0 or more")
	default:
		return o, ops.CheckNote(typed.Note)
	}
}

// work returns the function that carries out the proposal. For a discard or restore,
// changed letters count as succeeded.
func (p *proposal) work(o replay.Options, typed choices) work {
	return func(ctx context.Context, report func(replay.Progress)) (replay.Progress, error) {
		if p.status != nil {
			if p.CanRecordEffect() && typed.Checked == tookEffect {
				if err := p.status.RecordEffect(); err != nil {
					return p.asProgress(ops.Changes{}), err
				}
			}
			p.status.Progress = func(done ops.Changes) { report(p.asProgress(done)) }
			done, err := p.status.Apply(ctx, o.Note)
			return p.asProgress(done), err
		}
		if p.Edit {
			if err := p.replay.Edit(typed.Body); err != nil {
				return replay.Progress{Selected: p.Letters, Unsent: p.Letters}, err
			}
		}
		if typed.Checked == hadNoEffect {
			p.replay.ConfirmUnknown()
		}
		o.Progress = report
		return p.replay.Run(ctx, o)
	}
}

// CanRecordEffect reports whether the proposal is a discard that can mark its letters' keys as done.
func (p *proposal) CanRecordEffect() bool { return p.Verb == verbDiscard && p.status.CanRecordEffect() }

func (p *proposal) asProgress(done ops.Changes) replay.Progress {
	return replay.Progress{Selected: p.Letters, Succeeded: done.Changed, Skipped: done.Skipped, Unsent: p.Letters - done.Changed - done.Skipped}
}
