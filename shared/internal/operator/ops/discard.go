package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

const (
	// maxNoteBytes keeps a full log far inside a ledger row.
	maxNoteBytes   = 1000
	parallelWrites = 16
)

// CheckNote reports a note that is too long to keep.
func CheckNote(note string) error {
	if len(note) > maxNoteBytes {
		return fmt.Errorf("the note has %d bytes and the limit is %d", len(note), maxNoteBytes)
	}
	return nil
}

// StatusPlan is a frozen selection of letters to discard or to restore.
type StatusPlan struct {
	Preview
	stage   *Stage
	kind    ledger.ActionKind
	letters []*sighting
}

// PlanDiscard selects the open letters that meet f. It changes nothing.
func (s *Stage) PlanDiscard(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planStatus(ctx, f, ledger.ActionDiscard, func(c *sighting) bool { return c.head.Status == StatusOpen })
}

// PlanRestore selects the discarded letters that meet f. If f asks for those
// that are replaying it takes them too, for a replay that will never end.
func (s *Stage) PlanRestore(ctx context.Context, f Filter) (*StatusPlan, Damage, error) {
	return s.planStatus(ctx, f, ledger.ActionRestore, func(c *sighting) bool {
		return c.head.Status == StatusDiscarded || (c.head.Status == StatusReplaying && c.story.Claim.Sent && len(f.Statuses) > 0)
	})
}

func (s *Stage) planStatus(ctx context.Context, f Filter, kind ledger.ActionKind, applies func(*sighting) bool) (*StatusPlan, Damage, error) {
	selected, search, err := s.freeze(ctx, f)
	if err != nil {
		return nil, search.damage, err
	}
	leftOut := map[string]int{}
	selected = slices.DeleteFunc(selected, func(c *sighting) bool {
		if !applies(c) {
			leftOut[string(c.head.Status)]++
		}
		return !applies(c)
	})
	return &StatusPlan{previewOf(selected, leftOut), s, kind, selected}, search.damage, nil
}

// Changes counts what a StatusPlan did.
type Changes struct {
	Changed int `json:"changed"`
	// Skipped letters were acted on by someone else after they were selected.
	Skipped int `json:"skipped"`
}

// Apply changes the letters' status, and records the note with who and when.
// The count is right even with an error.
func (p *StatusPlan) Apply(ctx context.Context, note string) (changes Changes, err error) {
	if err := CheckNote(note); err != nil {
		return changes, err
	}
	by, err := p.stage.Operator(ctx)
	if err != nil {
		return changes, err
	}
	var mu sync.Mutex
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(parallelWrites)
	for _, c := range p.letters {
		writes.Go(func() error {
			// Never before the run, or a slow clock would make the letter look new.
			at := later(time.Now(), c.failure.RanAt).UTC()
			story := c.story.With(Action{Kind: p.kind, By: by, At: at, Note: note, Replay: c.story.LastReplay(c.failure)})
			err := p.stage.ledgerOf(c.head.Consumer).SaveStory(ctx, c.head.ID, &story)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, ledger.ErrConflict):
				changes.Skipped++
			case err != nil:
				return err
			default:
				changes.Changed++
			}
			return nil
		})
	}
	err = writes.Wait()
	return changes, err
}
