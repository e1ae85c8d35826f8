package ops

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

// letterList is a fixed list of letters for an action. They are stored compressed, and unpacked on each iteration.
type letterList struct {
	copies *packed[packedCopy]
	// has[i] is true if copy i is in the list.
	has    []bool
	extras []*copyExtra
}

// packedCopy is what an action needs of a storedCopy.
type packedCopy struct {
	Head            Summary
	Place           archive.Place
	Lost            bool
	OnceKey, Source string
	Failure         ledger.Failure
	Position        replay.Position
	// Extra is an index into the list's extras, the first of which is empty.
	Extra int
}

// copyExtra holds the fields that cannot be packed. Most letters have neither.
type copyExtra struct {
	record  ledger.ReplayRecord
	refusal error
}

// selectForAction returns the selected letters with the ledger records and positions
// that an action needs.
func (s *Stage) selectForAction(ctx context.Context, f Filter) (l letterList, search *search, err error) {
	search = s.search(f)
	search.forAction, search.fullRecords = true, true
	l = letterList{copies: new(packed[packedCopy]), extras: []*copyExtra{{}}}
	l.has, err = search.latestByNumber(ctx, func(c *storedCopy, _ int) {
		p := packedCopy{c.head, c.place, c.lost, c.onceKey, c.source, c.failure, c.position, 0}
		p.Head.Error = "" // previews show only the cause
		if c.refusal != nil || !reflect.ValueOf(&c.record).Elem().IsZero() {
			p.Extra, l.extras = len(l.extras), append(l.extras, &copyExtra{c.record, c.refusal})
		}
		l.copies.add(p)
	})
	return l, search, cmp.Or(err, l.copies.err)
}

// numbered yields each letter with its index in has.
func (l letterList) numbered(yield func(int, *storedCopy) bool) {
	for first := 0; first < len(l.has); first += blockValues {
		if !slices.Contains(l.has[first:min(first+blockValues, len(l.has))], true) {
			continue
		}
		for i, p := range l.copies.block(first / blockValues) {
			extra := l.extras[p.Extra]
			if l.has[first+i] && !yield(first+i, &storedCopy{
				head: p.Head, place: p.Place, lost: p.Lost, onceKey: p.OnceKey, source: p.Source, failure: p.Failure, position: p.Position,
				record: extra.record, refusal: extra.refusal,
			}) {
				return
			}
		}
	}
}

func (l letterList) all(yield func(*storedCopy) bool) {
	l.numbered(func(_ int, c *storedCopy) bool { return yield(c) })
}

// filter calls keep once for each letter, and returns the list of those for which it was true.
func (l letterList) filter(keep func(*storedCopy) bool) letterList {
	has := make([]bool, len(l.has))
	for n, c := range l.numbered {
		has[n] = keep(c)
	}
	return letterList{l.copies, has, l.extras}
}

func (l letterList) len() (n int) {
	for _, has := range l.has {
		if has {
			n++
		}
	}
	return n
}
