package ops

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/where"
	"github.com/siding-dlq/siding/shared/letter"
)

// Status says whether a letter is open, being replayed, resolved or discarded.
type Status = ledger.Status

// The statuses a letter can have.
const (
	StatusOpen      = ledger.StatusOpen
	StatusReplaying = ledger.StatusReplaying
	StatusResolved  = ledger.StatusResolved
	StatusDiscarded = ledger.StatusDiscarded
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{StatusOpen, StatusReplaying, StatusResolved, StatusDiscarded}
}

// Filter selects the letters that meet all of its parts. Its zero value selects all.
type Filter struct {
	// IDs are full IDs or prefixes. Each must match exactly one letter.
	IDs      []string
	Consumer string
	Reasons  []letter.Reason
	// Cause is a cause's ID, or text to find in the cause or error, ignoring case.
	Cause string
	// Since is inclusive and Until exclusive. Both apply to the latest failure.
	Since, Until time.Time
	Key          string
	// Contains is text to find in the body, matching case.
	Contains string
	// Where is a condition on the fields of a JSON body. TypedFilter makes one.
	Where    *where.Condition
	Statuses []Status

	// Zone is where a histogram's days begin. Nil is UTC.
	Zone *time.Location
	// Unsearched, if set, receives the number of letters that a search left out only
	// because their bodies could not be searched.
	Unsearched *int
}

func (f Filter) zone() *time.Location { return cmp.Or(f.Zone, time.UTC) }

// readsContent reports whether f looks at a message's body or attributes.
func (f Filter) readsContent() bool { return f.Contains != "" || f.Where != nil }

// IsZero reports whether f selects every letter.
func (f Filter) IsZero() bool {
	return len(f.IDs)+len(f.Reasons)+len(f.Statuses) == 0 && f.Consumer+f.Cause+f.Key+f.Contains == "" &&
		f.Since.IsZero() && f.Until.IsZero() && f.Where == nil
}

// matches reports whether e passes the filter. It ignores IDs, Consumer and Statuses,
// which the search applies in other steps.
func (f Filter) matches(e *archive.Entry) (matches, unsearched bool, err error) {
	l := &e.Head
	head := anyOf(f.Reasons, l.Reason) &&
		!l.FailedAt.Before(f.Since) && (f.Until.IsZero() || l.FailedAt.Before(f.Until)) &&
		(f.Key == "" || f.Key == l.Message.Key) &&
		(f.Cause == "" || f.Cause == l.CauseID || holdsFolded(l.Cause, f.Cause) || holdsFolded(l.Error, f.Cause))
	if !head || !f.readsContent() {
		return head, false, nil
	}
	body, err := e.Body()
	return strings.Contains(body, f.Contains) && (f.Where == nil || f.Where.Matches(body)), false, err
}

func anyOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func holdsFolded(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
