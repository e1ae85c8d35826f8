package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// The filters that only the console has. Each refers indirectly to something that cannot go in a URL.
const (
	// changeFilter selects the letters of a change that this run of the console made.
	changeFilter = "change"
	// keyOfFilter selects the letters with the same key as CONSUMER/ID. A masked key must stay out of the address.
	keyOfFilter = "key-of"
)

var referenceFilters = []string{changeFilter, keyOfFilter}

// searchOf returns a request's search and its filter. The search is returned even if there is an error.
func (c *Console) searchOf(r *http.Request) (search, ops.Filter, error) {
	s, filter, err := parseSearch(r)
	if err == nil && s[keyOfFilter] != "" {
		filter.Key, err = c.keyOfLetter(r.Context(), s)
	}
	if err != nil || s[changeFilter] == "" {
		return s, filter, err
	}
	earlier := c.changes.find(s[changeFilter])
	if earlier == nil {
		return s, filter, refusef(http.StatusNotFound, noSuchChange)
	}
	return s, earlier.selection.Narrow(filter), nil
}

func (c *Console) keyOfLetter(ctx context.Context, s search) (string, error) {
	consumer, id, _ := strings.Cut(s[keyOfFilter], "/")
	if id == "" || s["key"] != "" {
		return "", refusef(http.StatusBadRequest, "The filter %s takes CONSUMER/ID, and goes without key.", keyOfFilter)
	}
	l, _, err := c.stage.Find(ctx, consumer, id)
	if err == nil && l.Message.Key == "" {
		err = refusef(http.StatusBadRequest, "Letter %s has no key.", l.ID)
	}
	return l.Message.Key, err
}

// References returns the search's reference filters, which have no input in the search form.
func (s search) References() search {
	references := search{}
	for _, name := range referenceFilters {
		if s[name] != "" {
			references[name] = s[name]
		}
	}
	return references
}
