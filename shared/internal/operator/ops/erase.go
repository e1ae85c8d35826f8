package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxSweeps bounds the passes over a bucket in which the erased letters keep arriving.
const maxSweeps = 20

// Erasure is what an ErasePlan did.
type Erasure struct {
	Erased int `json:"erased"`
	// Unreached names the objects that could not be searched or changed.
	Unreached []string `json:"unreached,omitempty"`
	// Notes say where else the messages may still be.
	Notes []string `json:"notes"`
}

// Apply erases the plan's letters, and records the note, operator, time and count.
//
// The order of its steps makes it safe to kill. The journal comes first, so the next run knows the
// messages even when their letters have gone. The ledger's rows go after the letters, so a resolved
// letter is never seen as open. Each change is conditional on what was read, so two runs cannot undo
// each other's work.
func (p *ErasePlan) Apply(ctx context.Context, note string) (result Erasure, err error) {
	if err := CheckNote(note); err != nil {
		return result, err
	}
	table := p.stage.table
	record := ledger.Erasure{At: time.Now().UTC(), Note: p.withoutFilter(note), Letters: p.Letters, Run: rand.Text()}
	if record.By, err = p.stage.Operator(ctx); err != nil {
		return result, err
	}
	if err := table.SaveErasure(ctx, record); err != nil {
		return result, fmt.Errorf("nothing was erased: %w", err)
	}
	if result.Notes, err = p.erase(ctx); err == nil {
		record.Finished = true
		err = table.SaveErasure(ctx, record)
	}
	if err != nil {
		return result, fmt.Errorf("the erase has not finished, so run it again: %w", err)
	}
	return Erasure{p.Letters - len(p.unmodifiable), p.objects.problems(), append(result.Notes, p.beyondReach(ctx)...)}, nil
}

// shortestSecret is the length below which a filter's text is in a note by chance.
const shortestSecret = 4

// withoutFilter takes the texts that the filter looks for out of a note, which is kept for ever.
func (p *ErasePlan) withoutFilter(note string) string {
	texts := append([]string{p.filter.Contains, p.filter.Key, p.filter.Cause}, p.filter.Errors...)
	for _, a := range p.filter.Attributes {
		texts = append(texts, a.Value)
	}
	for _, text := range texts {
		if len(text) >= shortestSecret {
			note = ledger.WithoutText(note, text)
		}
	}
	return note
}

func (p *ErasePlan) erase(ctx context.Context) (notes []string, _ error) {
	table := p.stage.table
	var messages []ledger.Erased
	for _, m := range p.messages {
		messages = append(messages, *m)
	}
	journal, err := table.ExtendJournal(ctx, p.unfinished, messages)
	if err != nil {
		return nil, err
	}
	if err := p.eraseLetters(ctx); err != nil {
		return nil, err
	}
	if err := p.awaitSends(ctx); err != nil {
		return nil, err
	}
	spills, err := p.eraseMessages(ctx, settings.SpillsPrefix, messagesOfSpill)
	if err != nil {
		return nil, err
	}
	parked, err := p.eraseMessages(ctx, settings.ParkedPrefix, messagesOfParked)
	if err != nil {
		return nil, err
	}
	if err := p.resetSummaries(ctx); err != nil {
		return nil, err
	}
	gone := slices.DeleteFunc(p.underEachName(), func(m ledger.Erased) bool { return p.unmodifiable[p.canonical(identity{m.Consumer, m.ID})] })
	rows, err := table.Erase(ctx, ledger.Traces{Messages: gone, Text: p.text(), Consumer: p.filter.Consumer})
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		counted(spills, "Kept: matching spills that are no letter's, which a queued message may need"),
		counted(parked, "Kept: objects with matching messages that are parked behind a blocked key"),
		counted(rows, "Kept: ledger rows with the text in a key or an id"),
	), table.DeleteJournal(ctx, journal)
}

// eraseLetters repeats until a whole pass finds no letter to erase. That catches a write that lost to
// another run's, and a copy that the archiver stored meanwhile. Later passes read only what changed.
func (p *ErasePlan) eraseLetters(ctx context.Context) error {
	for range maxSweeps {
		var found atomic.Bool
		err := p.objects.walk(ctx, settings.LettersPrefix, func(v blobstore.Version, data []byte) (clean bool, _ error) {
			lines := map[int]bool{}
			var held []identity
			for e, err := range archive.Entries(v.Key, data) {
				if err != nil {
					p.objects.note(v, err)
				} else if p.claim(e) {
					lines[e.Line], held = true, append(held, p.canonical(identity{e.Head.Consumer, e.Head.ID}))
				}
			}
			if len(lines) == 0 {
				return true, nil
			}
			found.Store(true)
			return false, p.removeLines(ctx, v, data, lines, held)
		})
		if err != nil || !found.Load() {
			return err
		}
	}
	return errors.New("copies of the letters keep arriving in the archive")
}

// removeLines rewrites a current object in place, so the index still finds its other letters. An old
// version cannot be rewritten, and is deleted whole.
func (p *ErasePlan) removeLines(ctx context.Context, v blobstore.Version, data []byte, lines map[int]bool, held []identity) error {
	if !v.IsCurrent() {
		return p.objects.remove(ctx, v)
	}
	rest, err := archive.Without(v.Key, data, lines)
	switch {
	case err != nil:
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, id := range held {
			p.unmodifiable[id] = true
		}
		return err
	case rest == nil:
		return p.objects.remove(ctx, v)
	default:
		return p.objects.bucket.Replace(ctx, v, rest)
	}
}

// sendPoll is how often an erase looks whether a replay has sent the letters that it claimed.
const sendPoll = 250 * time.Millisecond

// awaitSends waits for the replays that have claimed an erased letter and not yet sent it, which
// takes at most a lease. A replay checks the archive after it claims a letter, and this reads the
// claims after the letters have gone. So no erased message is sent once this has returned.
func (p *ErasePlan) awaitSends(ctx context.Context) error {
	byConsumer := map[string]map[string]ledger.Failure{}
	for id := range p.messages {
		if byConsumer[id.consumer] == nil {
			byConsumer[id.consumer] = map[string]ledger.Failure{}
		}
		byConsumer[id.consumer][id.id] = ledger.Failure{}
	}
	clock := p.stage.clock
	giveUp := clock.Now().Add(replay.Lease)
	for consumer, claimed := range byConsumer {
		for {
			records, err := p.stage.ledgerOf(consumer).Records(ctx, claimed)
			if err != nil {
				return err
			}
			now := clock.Now()
			maps.DeleteFunc(claimed, func(id string, _ ledger.Failure) bool {
				return records[id].Claim.Sent || !now.Before(records[id].Claim.Until)
			})
			if len(claimed) == 0 || now.After(giveUp) {
				break
			}
			if err := clock.Sleep(ctx, sendPoll); err != nil {
				return err
			}
		}
	}
	return nil
}

// resetSummaries empties the summaries of the plan's consumers, which the next question rebuilds.
func (p *ErasePlan) resetSummaries(ctx context.Context) error {
	for _, consumer := range p.consumers() {
		if err := (summary.Store{Archive: p.stage.archive, Table: p.stage.table}).Reset(ctx, consumer); err != nil {
			return err
		}
		old, err := p.objects.bucket.Old(ctx, summary.Key(consumer))
		if err != nil {
			return err
		}
		for _, v := range old {
			if err := p.objects.remove(ctx, v); errors.Is(err, blobstore.ErrProtected) {
				p.objects.note(v, err)
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, blobstore.ErrChanged) {
				return err
			}
		}
	}
	return nil
}
