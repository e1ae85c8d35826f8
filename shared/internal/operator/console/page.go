package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// templates are parsed on first use, because the CLI's other commands do not need them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"pieces": pieces, "runs": runs, "brief": brief, "number": number, "counted": counted, "ago": ago, "clock": clock,
		"letterURL": letterURL, "shortID": shortID, "describe": describe,
		"deadline":     func(d deadliner) string { return d.Deadline(clock) },
		"explainBrake": func(b *ops.Brake) string { return b.Explain(number) },
		"stamp":        func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"milliseconds": func(n int64) time.Duration { return time.Duration(n) * time.Millisecond },
	}).ParseFS(files, "pages/*.html"))
})

// deadliner is a pause or an outage.
type deadliner interface {
	Deadline(clock func(time.Time) string) string
}

// page is the data for the layout that all pages share.
type page struct {
	Title, Tab string
	Search     search
	Damage     ops.Damage
	// Problem is an error to show instead of the Content, or beside its form.
	Problem error
	Content any
	// Notes are about a listing's search, such as the bodies that it could not read.
	Notes []string
	// Brakes lists the brakes that are on, for a listing. BrakesUnknown is set if some could not be read.
	Brakes        []*ops.Brake
	BrakesUnknown error
	// Blocking counts the blocked keys of each consumer that has any, for a listing.
	Blocking map[string]ops.Blocking
	// RevealLink is set on a page whose masked causes and keys can be revealed.
	RevealLink *revealLink
	// ReadAt is when the page's facts were read. It defaults to now.
	ReadAt time.Time
	// Refresh, if set, is how often the page reloads.
	Refresh time.Duration

	// The render method sets the remaining fields.
	Stage, Place string
	IsFolder     bool
	ReadOnly     bool
	Unarchived   []string
	Running      int
}

// maxDamageShown limits how many damaged objects a page lists.
const maxDamageShown = 5

// FirstDamage returns the damage that the page lists.
func (p page) FirstDamage() ops.Damage { return p.Damage[:min(len(p.Damage), maxDamageShown)] }

func (c *Console) render(w http.ResponseWriter, r *http.Request, name string, p page) error {
	if cause := context.Cause(r.Context()); p.Problem != nil && errors.Is(cause, ops.ErrSilent) {
		p.Problem = cause // the calls' own errors say only that they were cancelled
	}
	p.ReadAt = cmp.Or(p.ReadAt, time.Now())
	p.Stage, p.ReadOnly, p.Running = c.stage.Name, c.guard.readOnly, c.changes.running()
	p.Place, p.IsFolder = c.stage.Place(), c.stage.IsFolder()
	if p.Search != nil {
		p.Unarchived = c.stage.Unarchived(p.Search.Get("consumer"))
	}
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name+".html", p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(statusOf(p.Problem))
	_, _ = html.WriteTo(w) // fails only if the browser has gone
	return nil
}

func (c *Console) explain(w http.ResponseWriter, r *http.Request, problem error) {
	if err := c.render(w, r, "problem", page{Title: http.StatusText(statusOf(problem)), Problem: problem}); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// describe returns an error's text. For an AWS error such as expired credentials, it adds what to do next.
func describe(problem error) string {
	return strings.TrimSpace(problem.Error() + "\n" + ops.NextStep(problem))
}

// refusal is an error caused by the request, with its HTTP status.
type refusal struct {
	error
	status int
}

func refusef(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func statusOf(problem error) int {
	switch refused, ok := errors.AsType[refusal](problem); {
	case problem == nil:
		return http.StatusOK
	case ok:
		return refused.status
	case errors.Is(problem, ops.ErrNoLetter), errors.Is(problem, ops.ErrUnknownConsumer):
		return http.StatusNotFound
	case errors.Is(problem, ops.ErrAmbiguous):
		return http.StatusBadRequest
	default:
		return http.StatusBadGateway
	}
}
