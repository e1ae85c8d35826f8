package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// A letter stays in the archive under the name that its consumer had when it failed. If the consumer has since been renamed, the
// letter is replayed under the new name, because the function may write outcomes only under that name. The old letter is
// discarded once the replay has an outcome. If a run is killed before the discard, the next run finds the outcome, sends nothing,
// and discards the letter.

// currentName returns the name of the consumer that was formerly called name, or else name itself.
func (s *Stage) currentName(name string) string {
	for _, c := range s.Consumers {
		if slices.Contains(c.Formerly, name) {
			return c.Name
		}
	}
	return name
}

// formerLetters holds a replay's letters that have a former name, by that name.
type formerLetters map[string][]*storedCopy

// underCurrentNames returns the messages that have a replayable letter under the current name of a renamed consumer. If such a
// message also has a letter under a former name, only the current letter is sent. Replaying the old letter would merely report
// the earlier replay's failure again.
func (p *ReplayPlan) underCurrentNames(selected letterList, tainted map[string]bool) map[uint64]bool {
	renamed, messages := map[string]bool{}, map[uint64]bool{}
	for _, c := range p.stage.Consumers {
		if len(c.Formerly) > 0 {
			renamed[c.Name] = true
		}
	}
	if len(renamed) == 0 {
		return messages
	}
	for c := range selected.all {
		if renamed[c.head.Consumer] && p.whyLeftOut(c, tainted) == "" {
			messages[identity{c.head.Consumer, c.head.ID}.hash()] = true
		}
	}
	return messages
}

func (p *ReplayPlan) formerNotes() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(p.former)) {
		notes = append(notes, fmt.Sprintf("%s is now %s. The replay waits for its letters, and discards each once %[2]s has run it. One that fails again becomes a letter of %[2]s.",
			name, p.stage.currentName(name)))
	}
	return notes
}

// discardFormer discards each letter with a former name that its new consumer has handled or
// dead-lettered.
func (p *ReplayPlan) discardFormer(ctx context.Context, by string) error {
	s := p.stage
	for name, letters := range p.former {
		current := s.currentName(name)
		for batch := range slices.Chunk(letters, replay.ParallelWrites) {
			failures := map[string]ledger.Failure{}
			for _, c := range batch {
				failures[c.head.ID] = c.failure
			}
			records, err := s.ledgerOf(current).Records(ctx, failures)
			if err != nil {
				return fmt.Errorf("find which letters of %s have run: %w", name, err)
			}
			byNote := map[string][]*storedCopy{}
			for _, c := range batch {
				record := records[c.head.ID]
				if o, ended := record.Outcome(record.Claim.Replay); ended && formerEndings[o.Ending] != "" {
					note := "replayed to " + current + ", " + formerEndings[o.Ending]
					byNote[note] = append(byNote[note], c)
				}
			}
			for note, done := range byNote {
				err := s.ledgerOf(name).FenceUnsharded(ctx)
				if err == nil {
					err = applyBatch(ctx, s.ledgerOf(name), done, Action{Kind: ledger.ActionDiscard, By: by, Note: note}, &Changes{})
				}
				if err != nil {
					return fmt.Errorf("discard the letters of %s that have run: %w", name, err)
				}
			}
		}
	}
	return nil
}

// formerEndings maps a replay's outcome to the end of the discard's note. Other outcomes leave no new letter, so the
// old letter stays open.
var formerEndings = map[ledger.Ending]string{
	ledger.Handled:      "which handled it",
	ledger.DeadLettered: "where it failed again and is a letter",
}
