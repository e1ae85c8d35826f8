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
	"github.com/siding-dlq/siding/shared/message"
)

// Status says whether a letter is open, being replayed, resolved or discarded.
type Status = ledger.Status

// The statuses a letter can have.
const (
	StatusOpen      = ledger.StatusOpen
	StatusReplaying = ledger.StatusReplaying
	StatusResolved  = ledger.StatusResolved
	StatusDiscarded = ledger.StatusDiscarded
	StatusSent      = ledger.StatusSent
)

// Statuses lists every status.
func Statuses() []Status {
	return []Status{StatusOpen, StatusReplaying, StatusResolved, StatusDiscarded, StatusSent}
}

// Filter selects the letters that meet all of its parts. Its zero value selects all.
// Each part has a row in FilterFields.
type Filter struct {
	// IDs are full IDs or prefixes. Each must match exactly one letter.
	IDs      []string
	Consumer string
	Reasons  []letter.Reason
	// Cause is a cause's ID, or text to find in the cause or error, ignoring case.
	Cause string
	// Errors are texts that must all be in the cause or error, ignoring case. They narrow a Cause that is an ID.
	Errors []string
	// Since is inclusive and Until exclusive. Both apply to the latest failure.
	Since, Until time.Time
	Key          string
	// Attributes must all be present on the message. Only names and values are compared.
	Attributes message.Attributes
	// Contains is text to find in the body, matching case. Like Attributes and Where, it
	// applies to what payload.Open finds inside the body.
	Contains string
	// Where is a condition on the fields of a JSON body.
	Where    *where.Condition
	Statuses []Status

	// Zone is where a histogram's days begin. Nil is UTC.
	Zone *time.Location
	// Unsearched, if set, receives the number of letters that a search left out only
	// because their bodies could not be searched.
	Unsearched *int

	// among, if set, holds the only letters that can match. Selection.Narrow sets it.
	among map[uint64]bool
}

func (f Filter) zone() *time.Location { return cmp.Or(f.Zone, time.UTC) }

// IsZero reports whether f selects every letter.
func (f Filter) IsZero() bool { return f.usesOnly(func(FilterField) bool { return false }) }

// matches reports whether e passes the filter. It ignores IDs, Consumer and Statuses,
// which the search applies in other steps.
func (f Filter) matches(e *archive.Entry) (matches, unsearched bool, err error) {
	l := &e.Head
	head := anyOf(f.Reasons, l.Reason) && (f.among == nil || f.among[identity{l.Consumer, l.ID}.hash()]) &&
		!l.FailedAt.Before(f.Since) && (f.Until.IsZero() || l.FailedAt.Before(f.Until)) &&
		(f.Key == "" || f.Key == l.Message.Key) &&
		(f.Cause == "" || f.Cause == l.CauseID || errorHolds(l, f.Cause)) &&
		!slices.ContainsFunc(f.Errors, func(text string) bool { return !errorHolds(l, text) })
	if !head || (f.Contains == "" && f.Where == nil && len(f.Attributes) == 0) {
		return head, false, nil
	}
	return f.matchesContent(e)
}

func errorHolds(l *letter.Letter, text string) bool {
	return holdsFolded(l.Cause, text) || holdsFolded(l.Error, text)
}

func anyOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func holdsFolded(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
