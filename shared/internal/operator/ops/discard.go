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
	// maxNoteBytes keeps a full action log well under DynamoDB's item size limit.
	maxNoteBytes   = 1000
	parallelWrites = 16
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
	stage   *Stage
	kind    ledger.ActionKind
	letters []*storedCopy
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
	leftOut := map[string]int{}
	selected = slices.DeleteFunc(selected, func(c *storedCopy) bool {
		if !applies(c) {
			leftOut[string(c.head.Status)]++
		}
		return !applies(c)
	})
	preview := previewOf(selected, leftOut)
	preview.Notes = append(preview.Notes, f.Notes(len(selected))...)
	return &StatusPlan{preview, s, kind, selected}, search.damage, nil
}

// Changes counts what a StatusPlan did.
type Changes struct {
	Changed int `json:"changed"`
	// Skipped letters were acted on by someone else after they were selected.
	Skipped int `json:"skipped"`
}

// Apply changes the letters' status, and records the note, operator and time. The
// counts are valid even with an error.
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
			// Date the action no earlier than the letter's last run. Otherwise a slow local clock
			// would make the letter look like a new failure.
			at := later(time.Now(), c.failure.RanAt).UTC()
			record := c.record.With(Action{Kind: p.kind, By: by, At: at, Note: note, Replay: c.record.LastReplay(c.failure)})
			err := p.stage.ledgerOf(c.head.Consumer).SaveRecord(ctx, c.head.ID, &record)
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
