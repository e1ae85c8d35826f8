package ops

import (
	"context"
	"hash/maphash"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/summary"
	"github.com/siding-dlq/siding/shared/letter"
)

// storedCopy is one copy of a letter in the archive. It is kept small because a scan
// buffers thousands.
type storedCopy struct {
	head    Summary
	place   archive.Place
	matches bool
	// unsearched is true if the letter might match, but its body could not be searched.
	unsearched bool
	// lost is true if the letter has no message.
	lost bool
	// onceKey is as in letter.Failure.
	onceKey string
	// refusal is why an adopted DLQ's letter has nothing to replay. It is set only in a search for an action.
	refusal error
	// source is the ARN of the queue that SQS moved such a letter from, if it says.
	source string
	// failure.RanAt is set only if the message has a ledger record, or the search is for an action.
	failure  ledger.Failure
	position replay.Position
	record   ledger.ReplayRecord
	detail   string
}

// search is one pass over the archive and the ledger.
type search struct {
	*Stage
	filter Filter
	now    time.Time
	// forAction also decodes each letter's position and last run, which a replay or discard needs.
	forAction bool
	// fullRecords reads whole ledger records, with their action logs, instead of a ledger.Digest.
	fullRecords bool
	// wholeHeads is true if the search needs all of each letter's Summary.
	wholeHeads bool
	damage     Damage
	// damaged holds the places in damage, as a search may read an object more than once.
	damaged map[archive.Place]bool

	// views are the stage's summaries, once read. If misfiled is true they cannot be used, or there are none.
	views    []summary.View
	misfiled bool

	mu        sync.Mutex
	records   map[string]recordLookup
	ledgerErr error
}

// recordLookup finds one consumer's ledger records by message ID.
type recordLookup func(id string) (record ledger.ReplayRecord, found bool)

func (s *Stage) search(f Filter) *search {
	return &search{Stage: s, filter: f, now: time.Now(), misfiled: s.IsFolder(), damaged: map[archive.Place]bool{}, records: map[string]recordLookup{}}
}

// latest finds the latest letter of each selected message, and yields its failure time and the
// result of keep. It answers from the summaries if it can. A scan uses
// 32 bytes for each message in the archive, plus whatever keep returns.
func latest[T any](ctx context.Context, s *search, keep func(*storedCopy) T) (iter.Seq2[time.Time, T], error) {
	if suffice, err := s.summariesSuffice(ctx); err != nil {
		return nil, err
	} else if suffice {
		return summarized(s, s.filter, keep)
	}
	// Letters that fail the filter are tracked too, because they can supersede an earlier
	// letter that passes it.
	const unselected, unsearched = -1, -2
	byMessage := map[[2]uint64]latestLetter{}
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	var kept []T
	visit := func(c *storedCopy) {
		id := identity{c.head.Consumer, c.head.ID}
		key := [2]uint64{maphash.Comparable(seeds[0], id), maphash.Comparable(seeds[1], id)}
		next := latestLetter{c.head.FailedAt.UnixMicro(), unselected, uint16(min(c.record.Rank(c.failure), math.MaxUint16)), c.head.Reason == letter.Redriven}
		if old, seen := byMessage[key]; seen && !next.letter().Supersedes(old.letter()) {
			return
		}
		if c.head.Status, c.detail = c.record.StatusOf(c.failure, s.now); c.matches && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot, kept = int32(len(kept)), append(kept, keep(c))
		} else if c.unsearched && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot = unsearched
		}
		byMessage[key] = next
	}
	read := s.readMatching
	if len(s.filter.IDs) > 0 {
		read = s.readNamed
	}
	err := read(ctx, visit)
	if s.filter.Unsearched != nil {
		*s.filter.Unsearched = 0
		for _, l := range byMessage {
			if l.slot == unsearched {
				*s.filter.Unsearched++
			}
		}
	}
	return func(yield func(time.Time, T) bool) {
		for _, l := range byMessage {
			if l.slot >= 0 && !yield(time.UnixMicro(l.failedAt).UTC(), kept[l.slot]) {
				return
			}
		}
	}, err
}

// identity identifies a message. All of its letters have the same one.
type identity struct{ consumer, id string }

// latestLetter is a message's latest letter so far, packed into 16 bytes.
type latestLetter struct {
	failedAt int64
	// slot is its index among the selected letters.
	slot     int32
	rank     uint16
	redriven bool
}

// letter returns the fields that letter.Supersedes compares, with the ledger's
// rank in place of the replay number.
func (l latestLetter) letter() letter.Letter {
	head := letter.Letter{Replay: int(l.rank), FailedAt: time.UnixMicro(l.failedAt)}
	if l.redriven {
		head.Reason = letter.Redriven
	}
	return head
}
