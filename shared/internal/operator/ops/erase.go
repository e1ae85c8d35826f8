package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxSweeps limits the passes over the bucket, in case copies of the erased letters keep arriving.
const maxSweeps = 20

// Erasure is what an ErasePlan did.
type Erasure struct {
	Erased int `json:"erased"`
	// Parked counts the parked messages that were deleted.
	Parked int `json:"parked,omitempty"`
	// Remaining describes the copies that are known to be left, and how to remove each kind.
	Remaining []string `json:"remaining,omitempty"`
	// Unreached names the objects that could not be searched or changed.
	Unreached []string `json:"unreached,omitempty"`
	// Notes say where else the messages may still be.
	Notes []string `json:"notes"`
}

// Err returns an error if a copy is known to be left, or an object could not be searched.
func (e Erasure) Err() (err error) {
	if len(e.Remaining) > 0 {
		err = fmt.Errorf("copies remain:\n%s", strings.Join(e.Remaining, "\n"))
	}
	if len(e.Unreached) > 0 {
		err = errors.Join(err, fmt.Errorf("these objects were not reached, and may still hold the letters:\n%s", strings.Join(e.Unreached, "\n")))
	}
	return err
}

// Apply erases the plan's letters, and records the note, operator, time and count.
//
// The order of its steps makes it safe to kill. The journal is written first, so the next run knows the messages even after their
// letters are gone. The ledger's rows are deleted after the letters, so a resolved letter never appears open. Each change is
// conditional on what was read, so two runs cannot undo each other's work.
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
	if result, err = p.erase(ctx); err == nil {
		record.Finished = true
		err = table.SaveErasure(ctx, record)
	}
	if err != nil {
		return result, fmt.Errorf("the erase has not finished, so run it again: %w", err)
	}
	return result, nil
}

// shortestSecret is the length of the shortest filter text that is removed from a note. A shorter text may be there by chance.
const shortestSecret = 4

// withoutFilter removes the filter's search texts from a note, because the note is kept for ever.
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

const neverReached = "Never reached: logs, a broker's own copies, sent notifications, exports, Athena's results and the table's backups. See docs/on-call/erase.md."

func (p *ErasePlan) erase(ctx context.Context) (result Erasure, _ error) {
	table := p.stage.table
	var messages []ledger.Erased
	for _, m := range p.messages {
		messages = append(messages, *m)
	}
	journal, err := table.ExtendJournal(ctx, p.unfinished, messages)
	if err != nil {
		return result, err
	}
	if _, err := p.eraseStored(ctx); err != nil {
		return result, err
	}
	replaying, err := p.awaitSends(ctx)
	if err != nil {
		return result, err
	}
	// Count the queues before searching the bucket again, so that a message moving from a queue to the bucket is not missed.
	result.Notes = slices.Concat(p.countFailures(ctx), p.countQueues(ctx), []string{neverReached})
	keptParked, err := p.eraseStored(ctx)
	if err != nil {
		return result, err
	}
	keptSpills, err := p.eraseSpills(ctx)
	if err != nil {
		return result, err
	}
	released, err := p.markBlocks(ctx)
	if err != nil {
		return result, err
	}
	if err := p.resetSummaries(ctx); err != nil {
		return result, err
	}
	gone := slices.DeleteFunc(p.underEachName(), func(m ledger.Erased) bool { return !p.isGone(identity{m.Consumer, m.ID}) })
	keptRows, err := table.Erase(ctx, ledger.Traces{Messages: gone, Text: p.text(), Consumer: p.filter.Consumer})
	if err != nil {
		return result, err
	}
	result.Erased, result.Unreached = p.Letters-len(p.unmodifiable), p.objects.problems()
	if p.withParked {
		result.Parked = len(p.parked)
	}
	result.Remaining = slices.Concat(
		counted(len(p.late), "Matching letters that were archived after the selection, which another run will erase"),
		counted(keptParked, "Matching parked messages, which will run when their key is released, unless you first erase them with --parked"),
		counted(released, "Released keys whose erased messages may be in the retry queue, so run this again once they have been handled"),
		counted(replaying, "Replays that are in the retry queue, so run this again once they have ended"),
		counted(keptRows, "Ledger rows with the text in a key or an id, such as a blocked key's until it is released"),
	)
	for _, key := range keptSpills {
		result.Remaining = append(result.Remaining, key+" matches, but a queued message may need it. Once the queues are empty, delete it and run this again.")
	}
	if replaying > 0 {
		return result, nil // keep the journal, so that the next run erases whatever those replays leave behind
	}
	return result, table.DeleteJournal(ctx, journal)
}

// eraseStored erases letters and parked messages, and counts the matching parked ones that stay.
func (p *ErasePlan) eraseStored(ctx context.Context) (keptParked int, _ error) {
	if err := p.eraseLetters(ctx); err != nil {
		return 0, err
	}
	return p.eraseParked(ctx)
}

// eraseLetters repeats until a whole pass finds no letter to erase. Repeating catches a rewrite that lost a race
// with another erase, and a copy that the archiver stored meanwhile. Later passes read only what changed.
func (p *ErasePlan) eraseLetters(ctx context.Context) error {
	for range maxSweeps {
		var found atomic.Bool
		err := p.objects.walk(ctx, settings.LettersPrefix, func(v blobstore.Version, data []byte) (clean bool, _ error) {
			lines := map[int]bool{}
			var held []identity
			for e, err := range archive.Entries(v.Key, data) {
				if err != nil {
					p.objects.note(v, err)
				} else if p.claim(v, e) {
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

// removeLines rewrites a current object in place, so its other letters keep their places. An old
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

// sendPoll is how often an erase checks whether a replay has sent its claimed letters.
const sendPoll = 250 * time.Millisecond

// awaitSends waits, for at most one lease, for replays that have claimed an erased letter but not yet sent it. It
// returns the number of replays that were sent and have not ended.
//
// No erased message is sent after it returns. That is because a replay checks the archive after claiming a letter,
// and awaitSends reads the claims after the letters are gone.
func (p *ErasePlan) awaitSends(ctx context.Context) (replaying int, _ error) {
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
			records, err := p.stage.recordsOf(ctx, consumer, claimed)
			if err != nil {
				return 0, err
			}
			now := clock.Now()
			for id := range claimed {
				claim := records[id].Claim
				_, ended := records[id].Outcome(claim.Replay)
				if claim.Sent && !ended && now.Before(claim.Until) && !claim.Until.Equal(ledger.NoOutcome) {
					replaying++
				}
				if claim.Sent || !now.Before(claim.Until) {
					delete(claimed, id)
				}
			}
			if len(claimed) == 0 || now.After(giveUp) {
				break
			}
			if err := clock.Sleep(ctx, sendPoll); err != nil {
				return 0, err
			}
		}
	}
	return replaying, nil
}

// resetSummaries empties the summaries of the plan's consumers. The next read rebuilds them.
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
