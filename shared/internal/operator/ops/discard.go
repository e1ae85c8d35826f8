package ops

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/discard"
)

const (
	// maxNoteBytes keeps a full action log well under DynamoDB's item size limit.
	maxNoteBytes = 1000
	// batchLetters is how many letters are changed between reports of progress.
	batchLetters = 100
)

// CheckNote returns an error if a note is too long to store.
func CheckNote(note string) error {
	if len(note) > maxNoteBytes {
		return fmt.Errorf("the note has %d bytes and the limit is %d", len(note), maxNoteBytes)
	}
	return nil
}

// StatusPlan is a fixed list of letters to discard or restore.
type StatusPlan struct {
	Preview
	// Progress, if set, is called with the counts so far while Apply runs.
	Progress func(Changes)

	stage   *Stage
	kind    ledger.ActionKind
	letters letterList
	// withoutOnceKey counts the letters that RecordEffect cannot apply to.
	withoutOnceKey int
	// blocks holds the keys that are blocked by a discard's letters, including the letters in unreleased.
	blocks blocksBehind
	// unreleased holds selected letters that were discarded before, and still block their keys.
	unreleased []*storedCopy
	tookEffect bool
}

// Unreleased counts the keys that still wait behind discarded letters. Apply releases those keys, even if the plan has no
// letters.
func (p *StatusPlan) Unreleased() int { return len(p.unreleased) }

// Selection returns the letters that the plan changes or releases.
func (p *StatusPlan) Selection() Selection {
	return p.stage.selectionOf(p.blocks, p.letters.all, slices.Values(p.unreleased))
}

// PlanDiscard selects the open letters that meet f. It changes nothing.
func (s *Stage) PlanDiscard(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planStatus(ctx, f, ledger.ActionDiscard, func(c *storedCopy) bool { return c.head.Status == StatusOpen })
}

func (s *Stage) planStatus(ctx context.Context, f Filter, kind ledger.ActionKind, applies func(*storedCopy) bool) (*StatusPlan, Damage, error) {
	selected, search, err := s.selectForAction(ctx, f)
	if err != nil {
		return nil, search.damage, err
	}
	p, counts := &StatusPlan{stage: s, kind: kind}, newPreviewCounts()
	p.letters = selected.filter(func(c *storedCopy) bool {
		if !applies(c) {
			counts.leftOut[string(c.head.Status)]++
			return false
		}
		if counts.add(&c.head); c.onceKey == "" {
			p.withoutOnceKey++
		}
		return true
	})
	p.Preview = counts.preview()
	if p.Notes = append(p.Notes, f.Notes(p.Letters)...); kind == ledger.ActionDiscard {
		err = p.planReleases(ctx, selected)
	}
	if kind == ledger.ActionDiscard && s.IsFolder() && p.Letters > 0 {
		p.Notes = append(p.Notes, "This changes only the folder. The messages stay in "+s.Name+".")
	}
	return p, search.damage, err
}

// planReleases finds the keys that are blocked by the selected letters, whether those are open or already discarded.
func (p *StatusPlan) planReleases(ctx context.Context, selected letterList) (err error) {
	p.blocks, err = p.stage.findBlocksBehind(ctx, selected, func(c *storedCopy) bool {
		return c.head.Status == StatusOpen || c.head.Status == StatusDiscarded
	})
	if err != nil {
		return err
	}
	for c := range p.blocks {
		if c.head.Status == StatusDiscarded {
			p.unreleased = append(p.unreleased, c)
		}
	}
	if open := p.blocks.count(func(c *storedCopy) bool { return c.head.Status == StatusOpen }); open.Keys > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("These letters block %s. A discard releases a key, and its parked messages then run. A restore does not undo that.", open))
	}
	if left := p.blocks.count(func(c *storedCopy) bool { return c.head.Status == StatusDiscarded }); left.Keys > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("Letters that are already discarded still block %s. This releases them.", left))
	}
	return nil
}

// Changes counts what a StatusPlan did.
type Changes struct {
	Changed int `json:"changed"`
	// Skipped letters were acted on by someone else after they were selected.
	Skipped int `json:"skipped"`
	// Released counts the blocked keys that a discard released.
	Released int `json:"released,omitempty"`
}

// Apply changes the letters' status, and records the note, operator and time. The
// counts are valid even with an error. Cancelling ctx stops it once the writes under way have ended.
func (p *StatusPlan) Apply(ctx context.Context, note string) (Changes, error) {
	return p.applyTo(ctx, p.letters.all, note)
}

func (p *StatusPlan) applyTo(ctx context.Context, letters iter.Seq[*storedCopy], note string) (changes Changes, err error) {
	if err := CheckNote(note); err != nil {
		return changes, err
	}
	by, err := p.stage.Operator(ctx)
	if err != nil {
		return changes, err
	}
	for consumer, letters := range byConsumer(p.unreleased) {
		if err := p.release(ctx, consumer, letters, &changes); err != nil {
			return changes, err
		}
	}
	fenced := map[string]bool{}
	for consumer, batch := range batchesOf(letters) {
		l := p.stage.ledgerOf(consumer)
		if !fenced[consumer] {
			if err := l.FenceUnsharded(ctx); err != nil {
				return changes, err
			}
			fenced[consumer] = true
		}
		if err := ctx.Err(); err != nil {
			return changes, err
		}
		if p.tookEffect {
			if err := discard.FinishKeys(ctx, p.stage.ledgerOf(p.stage.currentName(consumer)), forDiscard(batch), time.Now); err != nil {
				return changes, err
			}
		}
		err := applyBatch(ctx, l, batch, Action{Kind: p.kind, By: by, Note: note, TookEffect: p.tookEffect}, &changes)
		err = errors.Join(err, p.release(ctx, consumer, batch, &changes))
		if p.Progress != nil {
			p.Progress(changes)
		}
		if err != nil {
			return changes, err
		}
	}
	return changes, nil
}

// batchesOf yields the letters in batches, each of one consumer.
func batchesOf(letters iter.Seq[*storedCopy]) iter.Seq2[string, []*storedCopy] {
	return func(yield func(string, []*storedCopy) bool) {
		filling := map[string][]*storedCopy{}
		for c := range letters {
			consumer := c.head.Consumer
			if filling[consumer] = append(filling[consumer], c); len(filling[consumer]) == batchLetters {
				if !yield(consumer, filling[consumer]) {
					return
				}
				delete(filling, consumer)
			}
		}
		for _, consumer := range slices.Sorted(maps.Keys(filling)) {
			if !yield(consumer, filling[consumer]) {
				return
			}
		}
	}
}

func byConsumer(letters []*storedCopy) map[string][]*storedCopy {
	groups := map[string][]*storedCopy{}
	for _, c := range letters {
		groups[c.head.Consumer] = append(groups[c.head.Consumer], c)
	}
	return groups
}

// release releases the keys that a discard's letters block, and counts them in changes.
func (p *StatusPlan) release(ctx context.Context, consumer string, letters []*storedCopy, changes *Changes) error {
	if p.kind != ledger.ActionDiscard {
		return nil
	}
	released, err := p.stage.releaseDiscarded(ctx, consumer, letters)
	changes.Released += released
	return err
}

// applyBatch adds an action to each letter's record, and counts the results in changes.
func applyBatch(ctx context.Context, l ledger.Ledger, letters []*storedCopy, action Action, changes *Changes) error {
	saved, skipped, err := discard.Save(ctx, l, forDiscard(letters), action, time.Now)
	changes.Changed, changes.Skipped = changes.Changed+saved, changes.Skipped+skipped
	return err
}

func forDiscard(copies []*storedCopy) []discard.Letter {
	letters := make([]discard.Letter, len(copies))
	for i, c := range copies {
		letters[i] = discard.Letter{ID: c.head.ID, Key: c.head.Key, OnceKey: c.onceKey, Failure: c.failure, Record: c.record}
	}
	return letters
}
