package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/letter"
)

// Errors for an ID that matches no letter, or several.
var (
	ErrNoLetter  = errors.New("no letter")
	ErrAmbiguous = errors.New("more than one letter")
)

// maxCandidates is how many letters the error for an ambiguous prefix lists.
const maxCandidates = 5

// Action is an entry in the log of what operators did.
type Action = ledger.Action

// Outcome is how a replay ended.
type Outcome = ledger.Outcome

// Letter is a letter with its status.
type Letter struct {
	letter.Letter
	Status Status `json:"status"`
	// StatusDetail is a discard's note, or an explanation of an unusual status.
	StatusDetail string `json:"status_detail,omitempty"`
	// Actions are the latest 20, oldest first.
	Actions []Action `json:"actions,omitempty"`
	// Outcomes lists how replays ended. It always includes the last replay, once that has
	// ended, but may omit earlier ones.
	Outcomes []Outcome `json:"outcomes,omitempty"`
}

// EndingOf returns how an action on the letter ended. It is "" unless the action is a replay whose outcome is known.
func (l Letter) EndingOf(action Action) string {
	for _, o := range slices.Backward(l.Outcomes) {
		if action.Kind == ledger.ActionReplay && o.Replay == action.Replay {
			return string(o.Ending)
		}
	}
	return ""
}

// Event returns a Lambda event that delivers the letter's message alone.
func (s *Stage) Event(l Letter) ([]byte, error) {
	if l.MessageLost != "" {
		return nil, fmt.Errorf("letter %s has no message: %s", l.ID, l.MessageLost)
	}
	c, _ := s.Consumer(l.Consumer) // a removed consumer has no retry queue, so the zero value is right
	return registry.ExportEvent(c, l.Message)
}

// Find returns the latest letter of the one message whose ID is, or starts with, prefix. The consumer may be empty. Damage is
// returned even with an error, because it may explain why a letter was not found.
func (s *Stage) Find(ctx context.Context, consumer, prefix string) (found Letter, damage Damage, err error) {
	damage, err = s.Each(ctx, Filter{Consumer: consumer, IDs: []string{prefix}}, func(l Letter) error {
		found = l
		return nil
	})
	if err == nil && found.ID == "" {
		err = fmt.Errorf("letter %q cannot be read", prefix)
	}
	return found, damage, err
}

// readNamed visits the letters that the filter's IDs name, and reads only their ledger rows. IDs
// are resolved before the other filters apply, so a prefix always means the same letter.
func (s *search) readNamed(ctx context.Context, visit func(*storedCopy)) error {
	names, err := s.findIDs(ctx)
	if err != nil {
		return err
	}
	var named []*storedCopy
	for _, id := range s.filter.IDs {
		copies, err := names.byText[id].resolve(id, s.Place())
		if err != nil {
			return err
		}
		named = append(named, copies...)
	}
	return s.visitWithRecords(ctx, named, visit)
}

// findIDs finds the letters that match the filter's IDs. The summaries can locate a whole ID, but a prefix needs a scan.
func (s *search) findIDs(ctx context.Context) (idMatches, error) {
	if !s.IsFolder() {
		if found, answered, err := s.findInSummaries(ctx); err != nil || answered {
			return found, err
		}
	}
	q := archive.Query{Consumer: s.filter.Consumer}
	if len(s.filter.IDs) == 1 {
		q.IDPrefix = s.filter.IDs[0]
	}
	return s.gather(ctx, q)
}

func (s *search) findInSummaries(ctx context.Context) (found idMatches, answered bool, _ error) {
	places, damage, err := summary.Store{Archive: s.archive, Table: s.table}.Places(ctx, s.filter.Consumer, s.filter.IDs)
	if err != nil || len(places) < len(s.filter.IDs) {
		return found, false, summaryError(err)
	}
	s.noteDamage(damage...) // a damaged object may have a later letter of the message
	found, err = s.gather(ctx, archive.Query{Places: places, SkipMissing: true})
	return found, !slices.ContainsFunc(s.filter.IDs, func(id string) bool { return len(found.byText[id].whole.names) == 0 }), err
}

func (s *search) gather(ctx context.Context, q archive.Query) (idMatches, error) {
	found := newIDMatches(s.filter.IDs)
	return found, s.scan(ctx, q, found.add, func(e *archive.Entry) (*storedCopy, bool, error) {
		if len(found.of(e.Head.ID)) == 0 {
			return nil, false, nil
		}
		c, err := s.decode(e, true)
		return c, true, err
	})
}

// idMatches collects the letters that match each of several IDs or prefixes.
type idMatches struct {
	byText  map[string]*idMatch
	lengths []int
}

type idMatch struct{ whole, partial candidates }

func newIDMatches(ids []string) idMatches {
	n := idMatches{byText: map[string]*idMatch{}}
	for _, id := range ids {
		n.byText[id], n.lengths = &idMatch{}, append(n.lengths, len(id))
	}
	slices.Sort(n.lengths)
	n.lengths = slices.Compact(n.lengths)
	return n
}

// of returns the requested IDs or prefixes that id starts with.
func (n idMatches) of(id string) (texts []string) {
	for _, length := range n.lengths {
		if length <= len(id) && n.byText[id[:length]] != nil {
			texts = append(texts, id[:length])
		}
	}
	return texts
}

func (n idMatches) add(c *storedCopy) {
	for _, text := range n.of(c.head.ID) {
		if text == c.head.ID {
			n.byText[text].whole.add(c)
		} else {
			n.byText[text].partial.add(c)
		}
	}
}

// resolve returns the copies of the one message that text names. An exact match wins
// over a prefix match, because one ID can be the start of another.
func (n *idMatch) resolve(text, place string) ([]*storedCopy, error) {
	found := n.whole
	if len(found.names) == 0 {
		found = n.partial
	}
	switch len(found.names) {
	case 0:
		return nil, fmt.Errorf("%w in %s has an id that starts with %q: `siding ls` lists them, and `siding status` counts those not yet archived",
			ErrNoLetter, place, text)
	case 1:
		return found.copies, nil
	default:
		return nil, fmt.Errorf("%w has an id that starts with %q, among them %s: give more of the id, or --consumer",
			ErrAmbiguous, text, strings.Join(found.names, ", "))
	}
}

// candidates holds the stored copies of the first matching message, and the names of
// the first few matches for an error.
type candidates struct {
	copies []*storedCopy
	names  []string
}

func (c *candidates) add(s *storedCopy) {
	name := fmt.Sprintf("%q of %s", s.head.ID, s.head.Consumer)
	if len(c.names) == 0 || name == c.names[0] {
		c.copies = append(c.copies, s)
	}
	if len(c.names) < maxCandidates && !slices.Contains(c.names, name) {
		c.names = append(c.names, name)
	}
}
