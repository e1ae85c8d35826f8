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

// search is the filter in a page's address. Its names are the CLI's flags.
type search map[string]string

var (
	filterNames = []string{"id", "consumer", "status", "reason", "cause", "key", "contains", "where", "since", "until"}
	// otherNames are the query parameters that control display and do not filter.
	otherNames = []string{"page", "view", "whole", "edit"}
)

// searchOf parses the filter in a request's URL. It returns the search even with an
// error, to refill the form. An unknown parameter is an error, because ignoring it
// would select more letters than intended.
func searchOf(r *http.Request) (search, ops.Filter, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	s := search{}
	for _, name := range filterNames {
		if value := query.Get(name); value != "" {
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
		if len(values) > 1 {
			return s, ops.Filter{}, refusef(http.StatusBadRequest, "The address gives %s twice.", name)
		}
	}
	typed := ops.TypedFilter{
		Consumer: s["consumer"], Cause: s["cause"], Key: s["key"], Contains: s["contains"], Where: s["where"],
		Since: s["since"], Until: s["until"], Reasons: s.list("reason"), Statuses: s.list("status"),
	}
	if s["id"] != "" {
		typed.IDs = []string{s["id"]}
	}
	filter, err := typed.Parse(time.Now())
	if err != nil {
		return s, filter, refusal{err, http.StatusBadRequest}
	}
	return s, filter, nil
}

func (s search) list(name string) []string {
	if s[name] == "" {
		return nil
	}
	return strings.Split(s[name], ",")
}

// Get returns one filter as it was typed.
func (s search) Get(name string) string { return s[name] }

// URL returns a page's address under this search, changed by pairs of name and
// value. An empty value takes a filter away.
func (s search) URL(path string, pairs ...string) string {
	changed := search{}
	maps.Copy(changed, s)
	for pair := range slices.Chunk(pairs, 2) {
		changed[pair[0]] = pair[1]
	}
	query := url.Values{}
	for name, value := range changed {
		if value != "" {
			query.Set(name, value)
		}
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

// newMenu builds a drop-down list. It includes the URL's value even if that is not a
// choice, such as a removed consumer.
func newMenu[T ~string](s search, name, label string, choices []T) menu {
	m := menu{Name: name, Label: label, Chosen: s[name], Choices: ops.Texts(choices)}
	if m.Chosen != "" && !slices.Contains(m.Choices, m.Chosen) {
		m.Choices = append(m.Choices, m.Chosen)
	}
	return m
}
