package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

type oneLetter struct {
	ops.Letter
	Body     bodyView
	Editable bool
	Sections []section
	Log      []logEntry
}

// logEntry is an operator's action and, for a replay, how it ended.
type logEntry struct {
	ops.Action
	Ending string
}

// find returns the letter that the address names, and the search for it alone.
func (c *Console) find(r *http.Request) (ops.Letter, search, ops.Damage, error) {
	s, _, err := searchOf(r)
	if err == nil && s["id"] == "" {
		err = refusef(http.StatusBadRequest, "The address names no letter: it needs an id.")
	}
	if err != nil {
		return ops.Letter{}, s, nil, err
	}
	l, damage, err := c.stage.Find(r.Context(), s["consumer"], s["id"])
	if err != nil {
		return l, s, damage, err
	}
	return l, search{"consumer": l.Consumer, "id": l.ID}, damage, nil
}

func (c *Console) letterPage(w http.ResponseWriter, r *http.Request) error {
	l, s, damage, err := c.find(r)
	if err != nil {
		return c.render(w, "problem", page{Title: "Letter", Search: s, Damage: damage, Problem: err})
	}
	view := oneLetter{
		Letter: l, Editable: editable(l), Sections: sectionsOf(l.Letter),
		Body: viewBody(l.Message.Body, r.URL.Query().Get("view"), r.URL.Query().Has("whole")),
	}
	for _, action := range slices.Backward(l.Actions) {
		entry := logEntry{Action: action}
		for _, o := range l.Outcomes {
			if action.Kind == verbReplay && o.Replay == action.Replay {
				entry.Ending = string(o.Ending)
			}
		}
		view.Log = append(view.Log, entry)
	}
	return c.render(w, "letter", page{Title: "Letter " + shortID(l.ID), Tab: "letter", Search: s, Damage: damage, Content: view})
}

// download returns a handler that sends a letter's content as an attachment, so that the browser never renders it.
func (c *Console) download(name string, content func(ops.Letter) ([]byte, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		l, _, damage, err := c.find(r)
		if err != nil {
			return errors.Join(err, damage.Err())
		}
		if l.MessageLost != "" {
			return refusef(http.StatusNotFound, "The letter has no message: %s", l.MessageLost)
		}
		data, err := content(l)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
		_, _ = w.Write(data) // the browser has gone
		return nil
	}
}
