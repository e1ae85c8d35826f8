package ops

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/archive"
	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/letter"
)

// readMatching visits at least the letters that meet the filter, and any that supersede those.
func (s *search) readMatching(ctx context.Context, visit func(*storedCopy)) error {
	q := archive.Query{Consumer: s.filter.Consumer, Since: s.filter.Since}
	switch places, narrowed, err := s.summarizedPlaces(ctx); {
	case err != nil, narrowed && len(places) == 0:
		return err
	case narrowed:
		q = archive.Query{Places: places, SkipMissing: true}
	}
	if n := len(q.Places); 0 < n && n <= maxLookups {
		var copies []*storedCopy
		err := s.scan(ctx, q, func(c *storedCopy) { copies = append(copies, c) }, func(e *archive.Entry) (*storedCopy, bool, error) {
			c, err := s.decode(e, true)
			return c, true, err
		})
		if err != nil {
			return err
		}
		return s.visitWithRecords(ctx, copies, visit)
	}
	return s.scan(ctx, q, visit, func(e *archive.Entry) (*storedCopy, bool, error) {
		record, found, err := s.recordOf(ctx, &e.Head)
		if err != nil {
			return nil, false, err
		}
		c, err := s.decode(e, found)
		c.record = record
		return c, true, err
	})
}

// maxLookups is the most letters whose ledger records are looked up by ID. Above that, reading all of a consumer's
// records takes fewer calls.
const maxLookups = 2000

// visitWithRecords looks up the letters' ledger records, and visits each letter.
func (s *search) visitWithRecords(ctx context.Context, copies []*storedCopy, visit func(*storedCopy)) error {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelConsumerReads)
	for consumer, copies := range byConsumer(copies) {
		reads.Go(func() error {
			failures := map[string]ledger.Failure{}
			for _, c := range copies {
				if c.failure.Replay >= failures[c.head.ID].Replay {
					failures[c.head.ID] = c.failure
				}
			}
			records, err := s.ledgerOf(consumer).Records(ctx, failures)
			for _, c := range copies {
				c.record = records[c.head.ID]
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return unknownStatus(err)
	}
	for _, c := range copies {
		visit(c)
	}
	return nil
}

// parallelConsumerReads is how many consumers' ledger rows are read at once.
const parallelConsumerReads = 8

// recordOf returns l's ledger record. It loads all of a consumer's records on the
// first call for that consumer.
func (s *search) recordOf(ctx context.Context, l *letter.Letter) (record ledger.ReplayRecord, found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledgerErr == nil && s.records[l.Consumer] == nil {
		s.records[l.Consumer], s.ledgerErr = s.readRecords(ctx, l.Consumer)
	}
	if s.ledgerErr != nil {
		return record, false, unknownStatus(s.ledgerErr)
	}
	record, found = s.records[l.Consumer](l.ID)
	return record, found, nil
}

func (s *search) readRecords(ctx context.Context, consumer string) (recordLookup, error) {
	if !s.fullRecords && !s.IsFolder() {
		seed := maphash.MakeSeed()
		digest, err := s.table.Digest(ctx, consumer, func(id string) uint64 { return maphash.String(seed, id) })
		return digest.ReplayRecord, err
	}
	all, err := s.ledgerOf(consumer).AllRecords(ctx)
	return func(id string) (ledger.ReplayRecord, bool) {
		record, found := all[id]
		return record, found
	}, err
}

func unknownStatus(err error) error {
	return fmt.Errorf("%w, so open letters cannot be told from resolved ones: %w", ErrNoLedger, err)
}

// decode returns the parts of an entry that the search needs.
func (s *search) decode(e *archive.Entry, withRuns bool) (c *storedCopy, err error) {
	c = &storedCopy{head: summaryOf(&e.Head), place: e.Place, lost: e.Head.MessageLost != "", onceKey: e.Head.OnceKey, failure: ledger.Failure{Replay: e.Head.Replay}}
	if c.matches, c.unsearched, err = s.filter.matches(e); err != nil {
		return c, err
	}
	forAction := s.forAction && c.matches
	if forAction {
		origin, err := e.Origin()
		if err != nil {
			return c, err
		}
		c.position = replay.PositionOf(origin)
		if s.isAdopted(c.head.Consumer) {
			l, err := e.Letter()
			if err != nil {
				return c, err
			}
			_, c.refusal = adopt.Payload(l.Message)
			c.source = foreign.SourceOf(l.Message)
		}
	}
	if forAction || withRuns {
		l := e.Head
		l.History, err = e.History()
		c.failure = ledger.FailureOf(l)
	}
	return c, err
}

// noteDamage adds to the search's damage, skipping duplicates.
func (s *search) noteDamage(damage ...*archive.DamagedError) {
	for _, d := range damage {
		if place := (archive.Place{Object: d.Key, Line: d.Line}); !s.damaged[place] {
			s.damaged[place], s.damage = true, append(s.damage, d)
		}
	}
}

func (s *search) scan(ctx context.Context, q archive.Query, visit func(*storedCopy), pick archive.Pick[*storedCopy]) error {
	found := false
	for c, err := range archive.Scan(ctx, s.archive, q, pick) {
		found = true
		if err == nil {
			visit(c)
		} else if damaged, ok := errors.AsType[*archive.DamagedError](err); ok {
			s.noteDamage(damaged)
		} else if errors.Is(err, ErrNoLedger) {
			return err
		} else {
			return fmt.Errorf("read the archive: %w", err)
		}
	}
	// Check the consumer's name only if nothing was found, because a removed consumer can
	// still have letters.
	if !found && q.Consumer != "" {
		_, err := s.Consumer(q.Consumer)
		return err
	}
	return nil
}
