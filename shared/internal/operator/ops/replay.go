package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// ReplayPlan is a fixed list of letters to replay. It holds no bodies.
type ReplayPlan struct {
	Preview
	// Refusal is the error that Run would now fail with, or nil. Its text is also in Notes.
	Refusal error

	stage     *Stage
	selection Selection
	// letters are the letters to send or to wait for. selectedAt is when their statuses were read.
	letters    letterList
	selectedAt time.Time
	edited     *string
	former     formerLetters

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
	p := &ReplayPlan{stage: s, selectedAt: search.now, former: formerLetters{}}
	counts, tainted := newPreviewCounts(), search.damage.tainted()
	// A message with letters under two consumer names is sent only once. The taken map holds the messages that already have a
	// letter to send.
	taken, doubtful := p.underCurrentNames(selected, tainted), 0
	p.letters = selected.filter(func(c *storedCopy) bool {
		if why := p.whyLeftOut(c, tainted); why != "" {
			counts.leftOut[why]++
			return false
		}
		item, _ := p.itemOf(c)
		if item.Consumer != c.head.Consumer {
			p.former[c.head.Consumer] = append(p.former[c.head.Consumer], c)
			id := identity{item.Consumer, item.ID}.hash()
			if taken[id] {
				counts.leftOut["that failed under two names of one consumer, and so go once"]++
				return false
			}
			taken[id] = true
		}
		if item.Underway {
			counts.leftOut["already replaying"]++
		} else if counts.add(&c.head); c.mayHaveBeenSent() {
			doubtful++
		}
		return true
	})
	blocks, err := s.findBlocksBehind(ctx, p.letters, func(c *storedCopy) bool {
		item, _ := p.itemOf(c)
		return !item.Underway
	})
	if err != nil {
		return nil, search.damage, err
	}
	p.Preview, p.selection = counts.preview(), s.selectionOf(blocks, p.letters.all)
	p.Notes = slices.Concat(p.Notes, f.Notes(selected.len()), p.formerNotes(), s.sentNotes(selected), doubtNotes(doubtful), unknownNotes(p.Unknown))
	for _, c := range s.Consumers {
		toSend := 0
		for _, cause := range p.Causes {
			if s.currentName(cause.Consumer) == c.Name {
				toSend += cause.Count
			}
		}
		if toSend == 0 {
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

// whyLeftOut says why a letter cannot be replayed, in words that follow a count. It returns "" if it can be.
func (p *ReplayPlan) whyLeftOut(c *storedCopy, tainted map[string]bool) string {
	switch item, wanted := p.itemOf(c); {
	case !wanted:
		return "already " + string(c.head.Status)
	case c.lost:
		return "whose message was lost, which can only be discarded"
	case c.refusal != nil:
		return "with nothing to send, as " + c.refusal.Error()
	case tainted[c.place.Object]:
		return "in a damaged object, whose bytes cannot be trusted"
	case !slices.ContainsFunc(p.stage.Consumers, func(deployed settings.DeployedConsumer) bool { return deployed.Name == item.Consumer }):
		return "of " + item.Consumer + ", which the stage no longer has. To replay them, name it in a consumer's `formerly`"
	case item.Underway && item.Consumer != c.head.Consumer:
		return "that were replaying when " + c.head.Consumer + " was renamed. Reopen them with `siding restore --status replaying`"
	case p.stage.lacksReplayTo(item.Consumer):
		return "of " + item.Consumer + ", which has no sqs.replay_to"
	default:
		return ""
	}
}

// itemOf returns false if the letter is resolved or discarded.
func (p *ReplayPlan) itemOf(c *storedCopy) (replay.Item, bool) {
	head := letter.Letter{Consumer: p.stage.currentName(c.head.Consumer), ID: c.head.ID, Reason: c.head.Reason, CauseID: c.head.CauseID, Message: message.Message{Key: c.head.Key}}
	return replay.ItemOf(head, c.failure, c.position, c.record, p.selectedAt)
}

// items unpacks the plan's letters, and says where each is stored.
func (p *ReplayPlan) items() (items []replay.Item, places map[identity]archive.Place) {
	places = map[identity]archive.Place{}
	for c := range p.letters.all {
		item, _ := p.itemOf(c)
		items, places[identity{item.Consumer, item.ID}] = append(items, item), c.place
	}
	return items, places
}

// Selection returns the letters that the plan sends or waits for.
func (p *ReplayPlan) Selection() Selection { return p.selection }

// strictNotes says what a replay means for the keys of a consumer with strict_order.
func (s *Stage) strictNotes(consumer string, letters int, blocks blocksBehind) (notes []string) {
	blocking := blocks.count(func(c *storedCopy) bool { return s.currentName(c.head.Consumer) == consumer })
	if blocking.Keys > 0 {
		notes = append(notes, fmt.Sprintf("%s has strict_order, and these letters block %s. A key's parked messages run, in order, once its letter is handled.", consumer, blocking))
	}
	if others := letters - blocking.Keys; others > 0 {
		notes = append(notes, fmt.Sprintf("For %s of %s the key is not blocked, as after a release or a restore, so later messages may already have run.", Plural(others, "letter"), consumer))
	}
	return notes
}

// mayHaveBeenSent reports whether an earlier run may have sent the letter without recording it.
func (c *storedCopy) mayHaveBeenSent() bool {
	claim, log := c.record.Claim, c.record.Log
	_, ended := c.record.Outcome(claim.Replay)
	// A run that knows that it sent nothing ends its lease, by setting the claim's Until to the time of its logged action.
	return !claim.Sent && !ended && claim.Replay > c.failure.Replay && len(log) > 0 && claim.Until.After(log[len(log)-1].At)
}

func doubtNotes(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s may run twice: an earlier replay may have sent what it could not record.", Plural(n, "letter"))}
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
