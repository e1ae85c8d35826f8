package ops

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
)

// sighting is one stored copy of a letter. It is small, as thousands are read ahead.
type sighting struct {
	head    Summary
	place   archive.Place
	matches bool
	// lost says that the letter has no message.
	lost bool
	// failure has its time only if there is a story or the search is thorough.
	failure  ledger.Failure
	position replay.Position
	story    ledger.ReplayRecord
	detail   string
}

// search is one reading of the archive and the ledger.
type search struct {
	*Stage
	filter Filter
	now    time.Time
	// thorough is for acting on letters, which needs their order and last runs.
	thorough bool
	// logs asks for whole stories, where a status and a rank would not do.
	logs   bool
	damage Damage

	mu        sync.Mutex
	stories   map[string]stories
	ledgerErr error
}

// stories looks up one consumer's by ID.
type stories func(id string) (story ledger.ReplayRecord, told bool)

func (s *Stage) search(f Filter) *search {
	return &search{Stage: s, filter: f, now: time.Now(), stories: map[string]stories{}}
}

// latest returns what keep makes of the latest letter of each selected message.
// Memory goes on what keep returns and 32 bytes for each message in the archive.
func latest[T any](ctx context.Context, s *search, keep func(*sighting) T) (iter.Seq2[time.Time, T], error) {
	// A letter that does not match is remembered too, as it supersedes ones that do.
	type leader struct {
		failedAt   int64
		rank, slot int32
	}
	const unselected = -1
	leaders := map[[2]uint64]leader{}
	seeds := [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	var kept []T
	visit := func(c *sighting) {
		who := identity{c.head.Consumer, c.head.ID}
		key := [2]uint64{maphash.Comparable(seeds[0], who), maphash.Comparable(seeds[1], who)}
		next := leader{c.head.FailedAt.UnixMicro(), c.rank(), unselected}
		if old, seen := leaders[key]; seen && (old.rank > next.rank || (old.rank == next.rank && old.failedAt >= next.failedAt)) {
			return
		}
		if c.head.Status, c.detail = c.story.StatusOf(c.failure, s.now); c.matches && anyOf(s.filter.Statuses, c.head.Status) {
			next.slot, kept = int32(len(kept)), append(kept, keep(c))
		}
		leaders[key] = next
	}
	read := s.readAll
	if len(s.filter.IDs) > 0 {
		read = s.readNamed
	}
	err := read(ctx, visit)
	return func(yield func(time.Time, T) bool) {
		for _, l := range leaders {
			if l.slot != unselected && !yield(time.UnixMicro(l.failedAt).UTC(), kept[l.slot]) {
				return
			}
		}
	}, err
}

// identity is what all the letters of one message share.
type identity struct{ consumer, id string }

// rank is the order of letter.Supersedes, but for a message that failed anew.
func (c *sighting) rank() int32 {
	rank := 2 * int32(c.story.Rank(c.failure))
	if c.head.Reason != letter.Redriven {
		rank++
	}
	return rank
}

func (s *search) readAll(ctx context.Context, visit func(*sighting)) error {
	q := archive.Query{Consumer: s.filter.Consumer, Since: s.filter.Since}
	return s.scan(ctx, q, visit, func(e *archive.Entry) (*sighting, bool, error) {
		story, told, err := s.storyOf(ctx, &e.Head)
		if err != nil {
			return nil, false, err
		}
		c, err := s.sight(e, told)
		c.story = story
		return c, true, err
	})
}

// storyOf reads a consumer's part of the ledger when it first meets its letters.
func (s *search) storyOf(ctx context.Context, l *letter.Letter) (story ledger.ReplayRecord, told bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledgerErr == nil && s.stories[l.Consumer] == nil {
		s.stories[l.Consumer], s.ledgerErr = s.readStories(ctx, l.Consumer)
	}
	if s.ledgerErr != nil {
		return story, false, unknownStatus(s.ledgerErr)
	}
	story, told = s.stories[l.Consumer](l.ID)
	return story, told, nil
}

func (s *search) readStories(ctx context.Context, consumer string) (stories, error) {
	if !s.logs {
		digest, err := s.table.Digest(ctx, consumer)
		return digest.ReplayRecord, err
	}
	all, err := s.ledgerOf(consumer).AllStories(ctx)
	return func(id string) (ledger.ReplayRecord, bool) {
		story, told := all[id]
		return story, told
	}, err
}

func unknownStatus(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w, so open letters cannot be told from resolved ones: %w", ErrNoLedger, err)
}

// sight decodes no more of an entry than the search needs.
func (s *search) sight(e *archive.Entry, withRuns bool) (c *sighting, err error) {
	c = &sighting{head: summaryOf(&e.Head), place: e.Place, lost: e.Head.MessageLost != "", failure: ledger.Failure{Replay: e.Head.Replay}}
	if c.matches, err = s.filter.matches(e); err != nil {
		return c, err
	}
	thorough := s.thorough && c.matches
	if thorough {
		origin, err := e.Origin()
		if err != nil {
			return c, err
		}
		c.position = replay.PositionOf(origin)
	}
	if thorough || withRuns {
		l := e.Head
		l.History, err = e.History()
		c.failure = ledger.FailureOf(l)
	}
	return c, err
}

func (s *search) scan(ctx context.Context, q archive.Query, visit func(*sighting), pick archive.Pick[*sighting]) error {
	found := false
	for c, err := range archive.Scan(ctx, s.archive, q, pick) {
		found = true
		if err == nil {
			visit(c)
		} else if damaged, ok := errors.AsType[*archive.DamagedError](err); ok {
			s.damage = append(s.damage, damaged)
		} else if errors.Is(err, ErrNoLedger) {
			return err
		} else {
			return fmt.Errorf("read the archive: %w", err)
		}
	}
	// Checked last, because letters outlive a consumer that was removed.
	if !found && q.Consumer != "" {
		_, err := s.Consumer(q.Consumer)
		return err
	}
	return nil
}
