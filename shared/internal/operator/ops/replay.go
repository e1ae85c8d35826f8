package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// ReplayPlan is a fixed list of letters to replay. It holds no bodies.
type ReplayPlan struct {
	Preview
	// Refusal is why Run would now be refused, if it would. Notes has it too.
	Refusal error

	stage     *Stage
	selection Selection
	items     []replay.Item
	places    map[identity]archive.Place
	edited    *string
	former    formerLetters

	unknownConfirmed bool
}

// PlanReplay selects the open letters that meet f. It changes nothing.
func (s *Stage) PlanReplay(ctx context.Context, f Filter) (*ReplayPlan, Damage, error) {
	selected, search, err := s.selectForAction(ctx, f)
	if err != nil {
		return nil, search.damage, err
	}
	if s, err = s.withReplayTarget(ctx, selected); err != nil {
		return nil, search.damage, err
	}
	p := &ReplayPlan{stage: s, places: map[identity]archive.Place{}, former: formerLetters{}}
	var toSend, underway []*storedCopy
	leftOut, deployed, tainted := map[string]int{}, s.ConsumerNames(), search.damage.tainted()
	for _, c := range selected {
		head := letter.Letter{Consumer: s.currentName(c.head.Consumer), ID: c.head.ID, Reason: c.head.Reason, CauseID: c.head.CauseID, Message: message.Message{Key: c.head.Key}}
		item, wanted := replay.ItemOf(head, c.failure, c.position, c.record, search.now)
		switch {
		case !wanted:
			leftOut["already "+string(c.head.Status)]++
		case c.lost:
			leftOut["whose message was lost, which can only be discarded"]++
		case c.refusal != nil:
			leftOut["with nothing to send, as "+c.refusal.Error()]++
		case tainted[c.place.Object]:
			leftOut["in a damaged object, whose bytes cannot be trusted"]++
		case !slices.Contains(deployed, item.Consumer):
			leftOut["of "+item.Consumer+", which the stage no longer has. To replay them, name it in a consumer's `formerly`"]++
		case item.Underway && item.Consumer != c.head.Consumer:
			leftOut["that were replaying when "+c.head.Consumer+" was renamed. Reopen them with `siding restore --status replaying`"]++
		case p.places[identity{item.Consumer, item.ID}] != archive.Place{}:
			leftOut["that failed under two names of one consumer, and so go once"]++
			p.addFormer(c)
		case s.lacksReplayTo(item.Consumer):
			leftOut["of "+item.Consumer+", which has no sqs.replay_to"]++
		case item.Underway:
			leftOut["already replaying"]++
			underway, p.items, p.places[identity{item.Consumer, item.ID}] = append(underway, c), append(p.items, item), c.place
		default:
			toSend, p.items, p.places[identity{item.Consumer, item.ID}] = append(toSend, c), append(p.items, item), c.place
			p.addFormer(c)
		}
	}
	blocks, err := s.findBlocksBehind(ctx, toSend)
	if err != nil {
		return nil, search.damage, err
	}
	p.Preview, p.selection = previewOf(toSend, leftOut), s.selectionOf(slices.Concat(toSend, underway), blocks)
	p.Notes = slices.Concat(p.Notes, f.Notes(len(selected)), p.formerNotes(), s.sentNotes(selected), doubtNotes(toSend), unknownNotes(p.Unknown))
	for _, c := range s.Consumers {
		if !slices.ContainsFunc(p.Causes, func(cause CauseCount) bool { return s.currentName(cause.Consumer) == c.Name }) {
			continue
		}
		if c.StrictOrder {
			p.Notes = append(p.Notes, s.strictNotes(c.Name, toSend, blocks)...)
		} else if c.Queues.DLQ.FIFO {
			p.Notes = append(p.Notes, c.Name+" is ordered. Each key's letters go in their original order, but later messages of those keys may already have run.")
		}
		if c.Adopted {
			notes, err := s.adoptedNotes(ctx, c)
			if err != nil {
				return nil, search.damage, err
			}
			p.Notes = append(p.Notes, notes...)
		}
		if err := s.checkReading(ctx, c.Name); errors.Is(err, ErrPaused) || errors.Is(err, ErrNoMapping) {
			p.Notes, p.Refusal = append(p.Notes, err.Error()+"."), err
		} else if err != nil {
			return nil, search.damage, err
		}
	}
	return p, search.damage, nil
}

// Selection returns the letters that the plan sends or waits for.
func (p *ReplayPlan) Selection() Selection { return p.selection }

// strictNotes says what a replay means for the keys of a consumer with strict_order.
func (s *Stage) strictNotes(consumer string, letters []*storedCopy, blocks blocksBehind) (notes []string) {
	isOwn := func(c *storedCopy) bool { return s.currentName(c.head.Consumer) == consumer }
	blocking := blocks.count(isOwn)
	if blocking.Keys > 0 {
		notes = append(notes, fmt.Sprintf("%s has strict_order, and these letters block %s. A key's parked messages run, in order, once its letter is handled.", consumer, blocking))
	}
	if others := countOf(letters, isOwn) - blocking.Keys; others > 0 {
		notes = append(notes, fmt.Sprintf("For %s of %s the key is not blocked, as after a release or a restore, so later messages may already have run.", plural(others, "letter"), consumer))
	}
	return notes
}

// doubtNotes warns of letters that an earlier run may have sent without recording it.
func doubtNotes(letters []*storedCopy) []string {
	n := countOf(letters, func(c *storedCopy) bool {
		claim, log := c.record.Claim, c.record.Log
		_, ended := c.record.Outcome(claim.Replay)
		// A run that knows that it sent nothing ends its lease at the time of its action.
		return !claim.Sent && !ended && claim.Replay > c.failure.Replay && len(log) > 0 && claim.Until.After(log[len(log)-1].At)
	})
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s may run twice: an earlier replay may have sent what it could not record.", plural(n, "letter"))}
}

func countOf(letters []*storedCopy, pick func(*storedCopy) bool) (n int) {
	for _, c := range letters {
		if pick(c) {
			n++
		}
	}
	return n
}

// MaxEditedBytes is the size of the largest edited body.
const MaxEditedBytes = MaxEventBytes

// Edit makes a plan of one letter send a copy with another body. The copy has
// an ID of its own, so that a handler that deduplicates on ID will run it.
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
