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
	"github.com/siding-dlq/siding/shared/letter"
)

// The errors of a filter's IDs.
var (
	ErrNoLetter  = errors.New("no letter")
	ErrAmbiguous = errors.New("more than one letter")
)

// maxCandidates is how many letters an ambiguous prefix is answered with.
const maxCandidates = 5

// Action is a thing that an operator did.
type Action = ledger.Action

// Outcome is how a replay ended.
type Outcome = ledger.Outcome

// Letter is a letter with its status.
type Letter struct {
	letter.Letter
	Status Status `json:"status"`
	// StatusDetail is a discard's note, or what led to a status that is not plain.
	StatusDetail string `json:"status_detail,omitempty"`
	// Actions are the latest 20, oldest first.
	Actions []Action `json:"actions,omitempty"`
	// Outcomes has at least that of the last replay, once it has ended.
	Outcomes []Outcome `json:"outcomes,omitempty"`
}

func (c *sighting) letter(l letter.Letter) Letter {
	return Letter{l, c.head.Status, c.detail, c.story.Log, c.story.Outcomes}
}

// Event returns a Lambda event that delivers the letter's message alone.
func (s *Stage) Event(l Letter) ([]byte, error) {
	if l.MessageLost != "" {
		return nil, fmt.Errorf("letter %s has no message: %s", l.ID, l.MessageLost)
	}
	c, _ := s.Consumer(l.Consumer) // one that was removed has no retry queue to name
	return registry.ExportEvent(c, l.Message)
}

// Find returns the latest letter of the one message whose ID is, or starts
// with, prefix. Consumer may be empty. The damage is returned with any error,
// as it may be why a letter was not found.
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

// readNamed visits the letters that the filter's IDs name, and reads only their
// rows of the ledger. An ID means the same whatever the other filters are.
func (s *search) readNamed(ctx context.Context, visit func(*sighting)) error {
	names, err := s.findNames(ctx)
	if err != nil {
		return err
	}
	byConsumer := map[string][]*sighting{}
	for _, id := range s.filter.IDs {
		copies, err := names.byText[id].resolve(id, s.Name)
		if err != nil {
			return err
		}
		byConsumer[copies[0].head.Consumer] = append(byConsumer[copies[0].head.Consumer], copies...)
	}
	for consumer, copies := range byConsumer {
		failures := map[string]ledger.Failure{}
		for _, c := range copies {
			if c.failure.Replay >= failures[c.head.ID].Replay {
				failures[c.head.ID] = c.failure
			}
		}
		stories, err := s.ledgerOf(consumer).Stories(ctx, failures)
		if err != nil {
			return unknownStatus(err)
		}
		for _, c := range copies {
			c.story = stories[c.head.ID]
			visit(c)
		}
	}
	return nil
}

// findNames reads only the objects that the index gives for a single ID. The
// index may lack letters that were copied in or have outlived their rows, so
// whatever it does not settle is looked for everywhere, as is a letter to act on.
func (s *search) findNames(ctx context.Context) (names, error) {
	q := archive.Query{Consumer: s.filter.Consumer}
	if len(s.filter.IDs) == 1 {
		q.IDPrefix = s.filter.IDs[0]
	}
	if q.IDPrefix == "" || s.thorough {
		return s.gather(ctx, q)
	}
	objects, complete, err := s.places(ctx, q.IDPrefix)
	if err != nil {
		return names{}, err
	}
	if len(objects) > 0 {
		found, err := s.gather(ctx, archive.Query{IDPrefix: q.IDPrefix, Objects: objects})
		n := found.byText[q.IDPrefix]
		if err != nil || len(n.whole.names) > 0 || len(n.partial.names) > 1 || (complete && len(n.partial.names) == 1) {
			return found, err
		}
		s.damage = nil // it will be met again
	}
	return s.gather(ctx, q)
}

func (s *search) places(ctx context.Context, prefix string) (objects []string, complete bool, err error) {
	consumers := []string{s.filter.Consumer}
	if s.filter.Consumer == "" {
		if consumers, err = s.archive.Consumers(ctx); err != nil {
			return nil, false, fmt.Errorf("read the archive: %w", err)
		}
	}
	complete = true
	for _, consumer := range consumers {
		found, all, err := s.table.Places(ctx, consumer, prefix)
		if err != nil {
			return nil, false, unknownStatus(err)
		}
		objects, complete = append(objects, found...), complete && all
	}
	return objects, complete, nil
}

func (s *search) gather(ctx context.Context, q archive.Query) (names, error) {
	found := newNames(s.filter.IDs)
	return found, s.scan(ctx, q, found.add, func(e *archive.Entry) (*sighting, bool, error) {
		if len(found.of(e.Head.ID)) == 0 {
			return nil, false, nil
		}
		c, err := s.sight(e, true)
		return c, true, err
	})
}

// names gathers the letters that each of several IDs or prefixes could mean.
type names struct {
	byText  map[string]*name
	lengths []int
}

type name struct{ whole, partial candidates }

func newNames(ids []string) names {
	n := names{byText: map[string]*name{}}
	for _, id := range ids {
		n.byText[id], n.lengths = &name{}, append(n.lengths, len(id))
	}
	slices.Sort(n.lengths)
	n.lengths = slices.Compact(n.lengths)
	return n
}

// of returns the names that id starts with.
func (n names) of(id string) (texts []string) {
	for _, length := range n.lengths {
		if length <= len(id) && n.byText[id[:length]] != nil {
			texts = append(texts, id[:length])
		}
	}
	return texts
}

func (n names) add(c *sighting) {
	for _, text := range n.of(c.head.ID) {
		if text == c.head.ID {
			n.byText[text].whole.add(c)
		} else {
			n.byText[text].partial.add(c)
		}
	}
}

// resolve prefers a whole ID, since one Kafka ID can be the start of another.
func (n *name) resolve(text, stage string) ([]*sighting, error) {
	found := n.whole
	if len(found.names) == 0 {
		found = n.partial
	}
	switch len(found.names) {
	case 0:
		return nil, fmt.Errorf("%w in stage %s has an id that starts with %q: `siding ls` lists them, and `siding status` counts those not yet archived",
			ErrNoLetter, stage, text)
	case 1:
		return found.copies, nil
	default:
		return nil, fmt.Errorf("%w has an id that starts with %q, among them %s: give more of the id, or --consumer",
			ErrAmbiguous, text, strings.Join(found.names, ", "))
	}
}

// candidates holds the copies of one message's letters, and the names of a few more.
type candidates struct {
	copies []*sighting
	names  []string
}

func (c *candidates) add(s *sighting) {
	name := fmt.Sprintf("%q of %s", s.head.ID, s.head.Consumer)
	if len(c.names) == 0 || name == c.names[0] {
		c.copies = append(c.copies, s)
	}
	if len(c.names) < maxCandidates && !slices.Contains(c.names, name) {
		c.names = append(c.names, name)
	}
}
