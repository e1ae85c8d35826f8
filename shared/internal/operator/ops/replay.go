package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Preview describes a frozen selection.
type Preview struct {
	// Letters is how many the action applies to.
	Letters int `json:"letters"`
	// Causes divides them, the largest first.
	Causes []CauseCount `json:"causes"`
	// Notes are sentences to read before agreeing: what is left out, and why,
	// and what may surprise.
	Notes []string `json:"notes,omitempty"`
}

// CauseCount counts one consumer's letters of one cause.
type CauseCount struct {
	Consumer string `json:"consumer"`
	CauseID  string `json:"cause_id"`
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
}

func previewOf(letters []*sighting, leftOut map[string]int) Preview {
	counts := map[CauseCount]int{}
	for _, c := range letters {
		counts[CauseCount{Consumer: c.head.Consumer, CauseID: c.head.CauseID, Cause: c.head.Cause}]++
	}
	p := Preview{Letters: len(letters), Causes: []CauseCount{}}
	for cause, count := range counts {
		cause.Count = count
		p.Causes = append(p.Causes, cause)
	}
	slices.SortFunc(p.Causes, func(a, b CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.CauseID, b.CauseID))
	})
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		p.Notes = append(p.Notes, fmt.Sprintf("Left out: %d %s.", leftOut[why], why))
	}
	return p
}

// freeze returns the selected letters, with what it takes to act on them.
func (s *Stage) freeze(ctx context.Context, f Filter) (letters []*sighting, search *search, err error) {
	search = s.search(f)
	search.thorough, search.logs = true, true
	selected, err := latest(ctx, search, func(c *sighting) *sighting {
		c.head.Error = "" // it can be 4 KB, and the cause stands for it
		return c
	})
	if err != nil {
		return nil, search, err
	}
	for _, c := range selected {
		letters = append(letters, c)
	}
	return letters, search, nil
}

// ReplayPlan is a frozen selection of letters to replay. It holds no bodies.
type ReplayPlan struct {
	Preview
	stage  *Stage
	items  []replay.Item
	places map[identity]archive.Place
	edited *string
}

// PlanReplay selects the open letters that meet f. It changes nothing.
func (s *Stage) PlanReplay(ctx context.Context, f Filter) (*ReplayPlan, Damage, error) {
	selected, search, err := s.freeze(ctx, f)
	if err != nil {
		return nil, search.damage, err
	}
	p := &ReplayPlan{stage: s, places: map[identity]archive.Place{}}
	var going []*sighting
	leftOut, deployed, tainted := map[string]int{}, map[string]bool{}, search.damage.tainted()
	for _, c := range s.Consumers {
		deployed[c.Name] = true
	}
	for _, c := range selected {
		head := letter.Letter{Consumer: c.head.Consumer, ID: c.head.ID, CauseID: c.head.CauseID, Message: message.Message{Key: c.head.Key}}
		item, wanted := replay.ItemOf(head, c.failure, c.position, c.story, search.now)
		switch {
		case !wanted:
			leftOut["already "+string(c.head.Status)]++
		case c.lost:
			leftOut["whose message was lost, which can only be discarded"]++
		case tainted[c.place.Object]:
			leftOut["in a damaged object, whose bytes cannot be trusted"]++
		case !deployed[item.Consumer]:
			leftOut["of "+item.Consumer+", which the stage no longer has"]++
		case item.Underway:
			leftOut["already replaying"]++
			p.items = append(p.items, item)
		default:
			going, p.items, p.places[identity{item.Consumer, item.ID}] = append(going, c), append(p.items, item), c.place
		}
	}
	p.Preview = previewOf(going, leftOut)
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(p.Causes, func(cause CauseCount) bool { return cause.Consumer == c.Name }) {
			continue
		}
		if c.Queues.Retry.FIFO {
			p.Notes = append(p.Notes, c.Name+" is ordered. Each key's letters go in their original order, but later messages of those keys may already have run.")
		}
		if err := s.checkRunning(ctx, c.Name); errors.Is(err, ErrPaused) {
			p.Notes = append(p.Notes, err.Error()+".")
		} else if err != nil {
			return nil, search.damage, err
		}
	}
	return p, search.damage, nil
}

// MaxEditedBytes is the size of the largest edited body.
const MaxEditedBytes = MaxEventBytes

// Edit makes a plan of one letter send a copy with another body. The copy has
// an ID of its own, so that a handler that deduplicates will run it.
func (p *ReplayPlan) Edit(body string) error {
	switch {
	case p.Letters != 1:
		return fmt.Errorf("an edited body goes with exactly one open letter, and the selection has %d", p.Letters)
	case len(body) > MaxEditedBytes:
		return fmt.Errorf("the edited body is over the limit of %d MiB", MaxEditedBytes>>20)
	}
	p.edited = &body
	p.Notes = append(p.Notes, fmt.Sprintf("It goes as a copy with a new id and the edited body, of %d bytes. The letter itself is not changed.", len(body)))
	return nil
}

// Run replays the plan's letters, and sets o.By itself. The count is right
// even with an error. Cancelling ctx stops it with nothing half sent.
func (p *ReplayPlan) Run(ctx context.Context, o replay.Options) (final replay.Progress, err error) {
	s := p.stage
	final = replay.Progress{Phase: replay.Stopped, Selected: p.Letters, Unsent: p.Letters}
	if err := CheckNote(o.Note); err != nil {
		return final, err
	}
	if o.By, err = s.Operator(ctx); err != nil {
		return final, err
	}
	bodies := newSpool(s.archive, maps.Values(p.places))
	defer func() { err = errors.Join(err, bodies.close()) }()
	world := replay.Deps{Table: s.table, Clock: replay.SystemClock{}, Consumers: map[string]replay.Consumer{}, Inquire: s.inquire}
	world.Load = func(ctx context.Context, item replay.Item) (message.Message, error) {
		m, err := bodies.message(ctx, p.places[identity{item.Consumer, item.ID}])
		if p.edited != nil {
			m.ID, m.Origin.CopyOf, m.Body, m.Tombstone = uuid.NewString(), m.ID, *p.edited, false
		}
		return m, err
	}
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(p.items, func(item replay.Item) bool { return item.Consumer == c.Name && (o.Wait || !item.Underway) }) {
			continue
		}
		if err := s.checkRunning(ctx, c.Name); err != nil {
			return final, err
		}
		post := handoff.Sender{SQS: sqsio.Client{API: s.sqs}, Spills: handoff.Spills{Store: s.bucket, Consumer: c.Name}, Queues: c.Queues}
		world.Consumers[c.Name] = replay.Consumer{Sender: post, Ordered: c.Queues.Retry.FIFO, Retention: c.Queues.Retry.Retention}
	}
	return replay.Run(ctx, world, p.items, o)
}

// clockSlack is how far an operator's clock may be ahead of AWS's.
const clockSlack = 15 * time.Minute

// inquire is replay.Deps's Inquire.
func (s *Stage) inquire(ctx context.Context, consumer string, since time.Time) (map[string]int, error) {
	if err := s.checkRunning(ctx, consumer); err != nil {
		return nil, err
	}
	replays := map[string]int{}
	err := s.search(Filter{}).scan(ctx, archive.Query{Consumer: consumer, Since: since.Add(-clockSlack)},
		func(c *sighting) { replays[c.head.ID] = max(replays[c.head.ID], c.head.Replay) },
		func(e *archive.Entry) (*sighting, bool, error) {
			return &sighting{head: summaryOf(&e.Head)}, e.Head.Replay > 0, nil
		})
	return replays, err
}
