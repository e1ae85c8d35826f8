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
// 32 bytes for each letter that it reads, plus whatever keep returns.
func latest[T any](ctx context.Context, s *search, keep func(*storedCopy) T) (iter.Seq2[time.Time, T], error) {
	if suffice, err := s.summariesSuffice(ctx); err != nil {
		return nil, err
	} else if suffice {
		return summarized(s, s.filter, keep)
	}
	// Letters that fail the filter are tracked too, because they can supersede an earlier
	// letter that passes it.
	const unselected, unsearched = -1, -2
	// The letters are split by hash, so that no large slice or map has to grow.
	var parts [256][]latestLetter
	var kept []T
	visit := func(c *storedCopy) {
		next := latestLetter{identity{c.head.Consumer, c.head.ID}.hash(), c.head.FailedAt.UnixMicro(), unselected,
			uint16(min(c.record.Rank(c.failure), math.MaxUint16)), c.head.Reason == letter.Redriven}
		if c.head.Status, c.detail = c.record.StatusOf(c.failure, s.now); c.matches && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot, kept = int32(len(kept)), append(kept, keep(c))
		} else if c.unsearched && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot = unsearched
		}
		part := &parts[uint8(next.message[0])]
		*part = append(*part, next)
	}
	read := s.readMatching
	if len(s.filter.IDs) > 0 {
		read = s.readNamed
	}
	err := read(ctx, visit)
	unsearchedLetters := 0
	for i := range parts {
		parts[i] = withoutSuperseded(parts[i])
		for _, l := range parts[i] {
			if l.slot == unsearched {
				unsearchedLetters++
			}
		}
	}
	if s.filter.Unsearched != nil {
		*s.filter.Unsearched = unsearchedLetters
	}
	return func(yield func(time.Time, T) bool) {
		for _, part := range parts {
			for _, l := range part {
				if l.slot >= 0 && !yield(time.UnixMicro(l.failedAt).UTC(), kept[l.slot]) {
					return
				}
			}
		}
	}, err
}

// withoutSuperseded keeps each message's latest letter, in place. Of equal letters it keeps the first.
func withoutSuperseded(letters []latestLetter) []latestLetter {
	index, left := make(map[identityHash]int, len(letters)), letters[:0]
	for _, l := range letters {
		if i, seen := index[l.message]; !seen {
			index[l.message], left = len(left), append(left, l)
		} else if l.letter().Supersedes(left[i].letter()) {
			left[i] = l
		}
	}
	return left
}

// latestByNumber is latest for a caller that stores the letters itself, and whose search the summaries
// cannot answer. It passes each matching copy to store with a number from 0, and reports which
// numbers are those of latest letters.
func (s *search) latestByNumber(ctx context.Context, store func(c *storedCopy, n int)) ([]bool, error) {
	stored := 0
	numbers, err := latest(ctx, s, func(c *storedCopy) int32 {
		store(c, stored)
		stored++
		return int32(stored - 1)
	})
	if err != nil {
		return nil, err
	}
	isLatest := make([]bool, stored)
	for _, n := range numbers {
		isLatest[n] = true
	}
	return isLatest, nil
}

// identity identifies a message. All of its letters have the same one.
type identity struct{ consumer, id string }

// identityHash stands for an identity in less memory. It is too long to collide.
type identityHash [2]uint64

var identitySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (id identity) hash() identityHash {
	return identityHash{maphash.Comparable(identitySeeds[0], id), maphash.Comparable(identitySeeds[1], id)}
}

// latestLetter is what decides whether a letter is its message's latest, in 32 bytes.
type latestLetter struct {
	message  identityHash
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
