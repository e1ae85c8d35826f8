package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/letter"
)

// search is the filter in a page's URL. Its keys are the names of the CLI's flags. The values of a repeatable filter are
// joined by line breaks.
type search map[string]string

// otherNames are the query parameters that control display and do not filter.
var otherNames = []string{"page", "view", "whole", "edit", "reveal"}

func repeats(name string) bool {
	return slices.ContainsFunc(ops.FilterFields, func(field ops.FilterField) bool { return field.Name == name && field.Repeats })
}

// parseSearch parses the filter in a request's URL. It returns the search even with an
// error, to refill the form. An unknown or empty parameter is an error, because ignoring it
// would select more letters than intended.
func parseSearch(r *http.Request) (search, ops.Filter, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	s := search{}
	var filterNames []string
	for _, field := range ops.FilterFields {
		filterNames = append(filterNames, field.Name)
	}
	filterNames = append(filterNames, referenceFilters...)
	for _, name := range filterNames {
		if value := strings.Join(query[name], "\n"); value != "" {
			s[name] = value
		}
	}
	if err != nil {
		return s, ops.Filter{}, refusef(http.StatusBadRequest, "The address is damaged: %w", err)
	}
	for name, values := range query {
		if !slices.Contains(filterNames, name) && !slices.Contains(otherNames, name) {
			return s, ops.Filter{}, refusef(http.StatusBadRequest, "There is no filter %q: choose from %s.", name, ops.Join(filterNames))
		}
		if slices.Contains(filterNames, name) && slices.Contains(values, "") {
			return s, ops.Filter{}, refusef(http.StatusBadRequest, "The address gives %s no value.", name)
		}
		if len(values) > 1 && !repeats(name) {
			return s, ops.Filter{}, refusef(http.StatusBadRequest, "The address gives %s twice.", name)
		}
	}
	filter, err := ops.ParseFilter(query, time.Now())
	if err != nil {
		return s, filter, refusal{err, http.StatusBadRequest}
	}
	return s, filter, nil
}

// Get returns one filter as it was typed.
func (s search) Get(name string) string { return s[name] }

// All returns each value of a filter.
func (s search) All(name string) []string {
	switch {
	case s[name] == "":
		return nil
	case repeats(name):
		return strings.Split(s[name], "\n")
	default:
		return []string{s[name]}
	}
}

// withinCause narrows the search to one cause. Text that was typed as the cause still applies.
func (s search) withinCause(id string) search {
	narrowed := maps.Clone(s)
	if typed := s["cause"]; typed != "" && ops.TrimID(typed) != id {
		narrowed["error"] = strings.Join(append(s.All("error"), typed), "\n")
	}
	narrowed["cause"] = id
	return narrowed
}

// Having narrows the search to the letters that have the value c.
func (s search) Having(c ops.CommonValue) search {
	narrowed := maps.Clone(s)
	switch name, value := c.Filter(); {
	case s[name] == "":
		narrowed[name] = value
	case repeats(name):
		narrowed[name] += "\n" + value
	default:
		narrowed[name] = "(" + s[name] + ") && " + value
	}
	return narrowed
}

// URL returns path with this search as its query. The pairs are names and values that override the search. An empty
// value removes a filter.
func (s search) URL(path string, pairs ...string) string {
	changed := search{}
	maps.Copy(changed, s)
	for pair := range slices.Chunk(pairs, 2) {
		changed[pair[0]] = pair[1]
	}
	query := url.Values{}
	for name := range changed {
		query[name] = changed.All(name)
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func letterURL(consumer, id string) string {
	return search{"consumer": consumer, "id": id}.URL("/letter")
}

// form is the search form of one page.
type form struct {
	search
	Path  string
	Menus []menu
}

type menu struct {
	Name, Label, Chosen string
	Choices             []string
}

func (c *Console) formFor(path string, s search) form {
	return form{s, path, []menu{
		newMenu(s, "consumer", "Consumer", c.stage.ConsumerNames()), newMenu(s, "status", "Status", ops.Statuses()), newMenu(s, "reason", "Reason", letter.Reasons()),
	}}
}

// newMenu builds a drop-down list. It includes the URL's value even if that is not among the choices, as happens when a
// consumer has been removed.
func newMenu[T ~string](s search, name, label string, choices []T) menu {
	m := menu{Name: name, Label: label, Chosen: s[name], Choices: ops.Texts(choices)}
	if m.Chosen != "" && !slices.Contains(m.Choices, m.Chosen) {
		m.Choices = append(m.Choices, m.Chosen)
	}
	return m
}
