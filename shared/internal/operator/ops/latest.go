package ops

import (
	"context"
	"hash/maphash"
	"iter"
	"math"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// latest finds the latest letter of each selected message, and yields its failure time and the result of calling keep on it. It
// answers from the summaries if it can. Otherwise it scans the archive, and uses 24 bytes of memory for each letter that it
// reads, plus whatever keep returns.
func latest[T any](ctx context.Context, s *search, keep func(*storedCopy) T) (iter.Seq2[time.Time, T], error) {
	if suffice, err := s.summariesSuffice(ctx); err != nil {
		return nil, err
	} else if suffice {
		return summarized(s, s.filter, keep)
	}
	var kept []T
	read, err := s.scanLatest(ctx, func(c *storedCopy, _ int) { kept = append(kept, keep(c)) })
	return func(yield func(time.Time, T) bool) {
		for l := range read.all {
			if l.slot >= 0 && !yield(time.UnixMicro(l.failedAt).UTC(), kept[l.slot]) {
				return
			}
		}
	}, err
}

// latestByNumber is like latest, for a caller that stores the letters itself. It passes each selected copy to
// store, numbered from 0. Element n of the result is true if copy n is its message's latest letter.
func (s *search) latestByNumber(ctx context.Context, store func(c *storedCopy, n int)) ([]bool, error) {
	read, err := s.scanLatest(ctx, store)
	isLatest := make([]bool, read.selected)
	for l := range read.all {
		if l.slot >= 0 {
			isLatest[l.slot] = true
		}
	}
	return isLatest, err
}

// scanLatest reads the archive, and passes each selected copy to store with its slot.
func (s *search) scanLatest(ctx context.Context, store func(c *storedCopy, slot int)) (*readLetters, error) {
	var read readLetters
	// Letters that fail the filter are tracked too, because they can supersede an earlier
	// letter that passes it.
	visit := func(c *storedCopy) {
		next := readLetter{identity{c.head.Consumer, c.head.ID}.hash(), c.head.FailedAt.UnixMicro(), noSlot,
			uint16(min(c.record.Rank(c.failure), math.MaxUint16)), c.head.Reason == letter.Redriven}
		if c.head.Status, c.detail = c.record.StatusOf(c.failure, s.now); c.matches && anyOf(s.filter.Statuses, c.head.Status) {
			store(c, read.selected)
			next.slot, read.selected = int32(read.selected), read.selected+1
		} else if c.unsearched && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot = unsearchedSlot
		}
		read.add(next)
	}
	scan := s.readMatching
	if len(s.filter.IDs) > 0 {
		scan = s.readNamed
	}
	err := scan(ctx, visit)
	if read.unselectSuperseded(); s.filter.Unsearched != nil {
		*s.filter.Unsearched = 0
		for l := range read.all {
			if l.slot == unsearchedSlot {
				*s.filter.Unsearched++
			}
		}
	}
	return &read, err
}

// identity identifies a message. All of its letters have the same one.
type identity struct{ consumer, id string }

var identitySeed = maphash.MakeSeed()

// hash stands for an identity in less memory. As in a summary, a random seed keeps anyone from choosing IDs that collide.
func (id identity) hash() uint64 { return maphash.Comparable(identitySeed, id) }

// readLetters holds the letters that a scan has read. It uses chunks, because growing one slice would briefly
// double the memory.
type readLetters struct {
	chunks   [][]readLetter
	selected int
}

func (r *readLetters) add(l readLetter) {
	const chunkLetters = 1024
	if n := len(r.chunks); n == 0 || len(r.chunks[n-1]) == chunkLetters {
		r.chunks = append(r.chunks, make([]readLetter, 0, chunkLetters))
	}
	last := &r.chunks[len(r.chunks)-1]
	*last = append(*last, l)
}

func (r *readLetters) all(yield func(*readLetter) bool) {
	for _, chunk := range r.chunks {
		for i := range chunk {
			if !yield(&chunk[i]) {
				return
			}
		}
	}
}

// unselectSuperseded unselects all but the latest letter of each message. In a tie, the first letter read wins. It
// works through the messages in parts, to keep its map small.
func (r *readLetters) unselectSuperseded() {
	const parts = 16
	best := map[uint64]*readLetter{}
	for part := range uint64(parts) {
		clear(best)
		for l := range r.all {
			if l.message%parts != part {
				continue
			}
			if old := best[l.message]; old == nil {
				best[l.message] = l
			} else if l.letter().Supersedes(old.letter()) {
				best[l.message], old.slot = l, noSlot
			} else {
				l.slot = noSlot
			}
		}
	}
}

// These slots mark letters that are not selected. unsearchedSlot means that the letter might match, but its body
// could not be searched.
const noSlot, unsearchedSlot = -1, -2

// readLetter holds, in 24 bytes, the fields that decide whether a letter is its message's latest.
type readLetter struct {
	message  uint64
	failedAt int64
	// slot is its index among the selected letters.
	slot     int32
	rank     uint16
	redriven bool
}

// letter returns the fields that letter.Supersedes compares, with the ledger's
// rank in place of the replay number.
func (l readLetter) letter() letter.Letter {
	head := letter.Letter{Replay: int(l.rank), FailedAt: time.UnixMicro(l.failedAt)}
	if l.redriven {
		head.Reason = letter.Redriven
	}
	return head
}
