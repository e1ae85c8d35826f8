package console

import (
	"errors"
	"net/http"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// shownLetter is a letter with the stage's masks applied, unless the address asks to reveal it.
type shownLetter struct {
	ops.Letter
	Masked bool
	// Reveal is the URL's "reveal" parameter, which the page's links pass on.
	Reveal string
	// stored is the letter without masks. It must not be shown.
	stored ops.Letter
}

type oneLetter struct {
	shownLetter
	Body     bodyView
	Editable bool
	Sections []section
	Log      []logEntry
	// Blocking counts what waits behind the letter.
	Blocking ops.Blocking
}

// ReplacedBy returns the ID of the edited copy that failed and took the letter's place, if there is one.
func (l oneLetter) ReplacedBy() string {
	if l.Status != ops.StatusDiscarded || len(l.Log) == 0 {
		return ""
	}
	return l.Log[0].Copy
}

// logEntry is an operator's action and, for a replay, how it ended.
type logEntry struct {
	ops.Action
	Ending string
}

// find returns the letter that the URL names, and a search that selects only that letter.
func (c *Console) find(r *http.Request) (shownLetter, search, ops.Damage, error) {
	s, _, err := c.searchOf(r)
	if err == nil && s["id"] == "" {
		err = refusef(http.StatusBadRequest, "The address names no letter: it needs an id.")
	}
	if err != nil {
		return shownLetter{}, s, nil, err
	}
	l, damage, err := c.stage.Find(r.Context(), s["consumer"], ops.TrimID(s["id"]))
	if err != nil {
		return shownLetter{}, s, damage, err
	}
	shown := shownLetter{stored: l, Reveal: revealOf(r)}
	shown.Letter, shown.Masked = c.view(r.Context(), shown.Reveal != "").Mask(l)
	return shown, search{"consumer": l.Consumer, "id": l.ID}, damage, nil
}

func (c *Console) letterPage(w http.ResponseWriter, r *http.Request) error {
	l, s, damage, err := c.find(r)
	if err != nil {
		return c.explainMissing(w, r, page{Title: "Letter", Search: s, Damage: damage, Problem: err})
	}
	view := oneLetter{
		shownLetter: l, Editable: !l.Masked && editable(l.Letter), Sections: sectionsOf(l),
		Body: viewBody(l.Message.Body, c.decode(l.Letter), r.URL.Query().Get("view"), r.URL.Query().Has("whole")),
	}
	for _, action := range slices.Backward(l.Actions) {
		view.Log = append(view.Log, logEntry{Action: action, Ending: l.EndingOf(action)})
	}
	p := page{Title: "Letter " + shortID(l.ID), Tab: "letter", Search: s, Damage: damage, Content: &view}
	if view.Blocking, err = c.stage.BlockedBy(r.Context(), l.stored); err != nil {
		p.Notes = []string{"Its key may be blocked: " + err.Error()}
	}
	return c.render(w, r, "letter", p)
}

// explainMissing renders the error of a page about one letter. If the letter is missing because it is an edited copy
// that has just failed, the page instead refreshes until the copy is archived.
func (c *Console) explainMissing(w http.ResponseWriter, r *http.Request, p page) error {
	for _, edit := range c.changes.all() {
		if copied := edit.Progress.NewLetter; copied != "" && copied == p.Search["id"] && errors.Is(p.Problem, ops.ErrNoLetter) {
			return c.render(w, r, "archiving", page{Title: p.Title, Refresh: slowRefresh, Content: p.Content})
		}
	}
	return c.render(w, r, "problem", p)
}
