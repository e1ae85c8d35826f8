package ops

import (
	"context"
	"errors"
	"fmt"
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
	letters []*storedCopy
	// unreleased holds selected letters that were discarded before, and may still block their keys.
	unreleased map[string][]*storedCopy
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
	leftOut, unreleased := map[string]int{}, map[string][]*storedCopy{}
	selected = slices.DeleteFunc(selected, func(c *storedCopy) bool {
		if !applies(c) {
			leftOut[string(c.head.Status)]++
		}
		if consumer := c.head.Consumer; kind == ledger.ActionDiscard && c.head.Status == StatusDiscarded && s.isStrict(consumer) {
			unreleased[consumer] = append(unreleased[consumer], c)
		}
		return !applies(c)
	})
	preview := previewOf(selected, leftOut)
	preview.Notes = append(preview.Notes, f.Notes(len(selected))...)
	if kind == ledger.ActionDiscard && slices.ContainsFunc(selected, func(c *storedCopy) bool { return s.isStrict(c.head.Consumer) }) {
		preview.Notes = append(preview.Notes, "With strict_order, the messages that wait behind these letters will then run. A restore does not undo that.")
	}
	return &StatusPlan{Preview: preview, stage: s, kind: kind, letters: selected, unreleased: unreleased}, search.damage, nil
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
func (p *StatusPlan) Apply(ctx context.Context, note string) (changes Changes, err error) {
	if err := CheckNote(note); err != nil {
		return changes, err
	}
	by, err := p.stage.Operator(ctx)
	if err != nil {
		return changes, err
	}
	for consumer, letters := range p.unreleased {
		if err := p.release(ctx, consumer, letters, &changes); err != nil {
			return changes, err
		}
	}
	byConsumer := map[string][]*storedCopy{}
	for _, c := range p.letters {
		byConsumer[c.head.Consumer] = append(byConsumer[c.head.Consumer], c)
	}
	for _, consumer := range slices.Sorted(maps.Keys(byConsumer)) {
		l := p.stage.ledgerOf(consumer)
		if err := l.FenceUnsharded(ctx); err != nil {
			return changes, err
		}
		for batch := range slices.Chunk(byConsumer[consumer], batchLetters) {
			if err := ctx.Err(); err != nil {
				return changes, err
			}
			err := applyBatch(ctx, l, batch, Action{Kind: p.kind, By: by, Note: note}, &changes)
			err = errors.Join(err, p.release(ctx, consumer, batch, &changes))
			if p.Progress != nil {
				p.Progress(changes)
			}
			if err != nil {
				return changes, err
			}
		}
	}
	return changes, nil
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
		letters[i] = discard.Letter{ID: c.head.ID, Key: c.head.Key, Failure: c.failure, Record: c.record}
	}
	return letters
}
