package summary

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// checkEvery is how often all the ledger's rows are read. A full read finds rows that the change log misses: rows edited by
	// hand, and rows written by an older release.
	checkEvery = 24 * time.Hour
	// pruneDelay is how long a message's ledger rows are kept after the latest time recorded in them. A copy of its letter may
	// still arrive during that time. The copy can spend 14 days in a retry queue and 14 more in the DLQ, and neither queue can
	// be searched.
	pruneDelay = 30 * 24 * time.Hour
)

// Maintain brings every summary up to date. Once a day, it also deletes the ledger rows of letters that no longer exist. It
// saves its progress as it goes, so if it is cut short, the next call has less to do.
func (s Store) Maintain(ctx context.Context, now time.Time) error {
	archived, strays, err := s.Archive.Folders(ctx, settings.LettersPrefix)
	if err != nil {
		return err
	}
	summarized, _, err := s.Archive.Folders(ctx, prefix)
	if err != nil {
		return err
	}
	consumers := slices.Compact(slices.Sorted(slices.Values(slices.Concat(archived, summarized))))
	// Shuffle them. Otherwise a consumer that always uses up the available time would starve the consumers after it.
	rand.Shuffle(len(consumers), func(i, j int) { consumers[i], consumers[j] = consumers[j], consumers[i] })
	var errs []error
	var due []string
	for _, consumer := range consumers {
		u, err := s.refresh(ctx, consumer)
		if err != nil {
			errs = append(errs, fmt.Errorf("summarize %s: %w", consumer, err))
		} else if now.Sub(u.next.Checked) >= checkEvery {
			due = append(due, consumer)
		}
	}
	// An unreadable or misfiled letter could belong to any consumer, so if there is such a letter, prune nothing.
	mayPrune := !strays && len(errs) == 0
	for _, consumer := range due {
		if err := s.check(ctx, consumer, now, mayPrune); err != nil {
			errs = append(errs, fmt.Errorf("check the ledger rows of %s: %w", consumer, err))
		}
	}
	return errors.Join(errs...)
}

// refresh updates a summary, a limited number of objects at a time.
func (s Store) refresh(ctx context.Context, consumer string) (*update, error) {
	for {
		u := s.open(ctx, consumer)
		if u.limited = true; u.unreadable != nil {
			return nil, u.unreadable
		}
		err := u.catchUp(ctx)
		if err == nil && (u.newObjects+u.oldChanges > 0 || len(u.objects) != len(u.old.Objects)) {
			err = u.saveAll(ctx)
		}
		if err != nil || !u.partial {
			return u, err
		}
	}
}

func (u *update) saveAll(ctx context.Context) error {
	w := newWriter(u)
	for e := range u.entries() {
		w.add(e)
	}
	return u.save(ctx, w)
}

// check rebuilds a summary's statuses from all of the ledger's rows, and deletes the rows that have no letter.
func (s Store) check(ctx context.Context, consumer string, now time.Time, mayPrune bool) error {
	u := s.open(ctx, consumer)
	if u.limited, u.recheck = true, true; u.unreadable != nil {
		return u.unreadable
	}
	if err := u.catchUp(ctx); err != nil {
		return err
	}
	var more bool
	var err error
	if mayPrune && !u.partial && len(u.damage) == 0 {
		more, err = u.prune(ctx, now)
	}
	if !more && err == nil {
		u.next.Checked = now
	}
	return errors.Join(err, u.saveAll(ctx))
}

func (u *update) prune(ctx context.Context, now time.Time) (more bool, _ error) {
	// A deleted object can be restored while the bucket keeps its old version, and its letters would then need their rows. None
	// of those letters is older than the date in the object's key, so count pruneDelay back from that date.
	day, found, err := u.Archive.OldestDeleted(ctx, u.consumer)
	if err != nil {
		return false, err
	}
	if found && day.Before(now) {
		now = day
	}
	messages := make([]uint64, 0, u.old.Entries+len(u.added))
	for e := range u.entries() {
		messages = append(messages, e.message)
	}
	hasLetter := func(id string) bool {
		_, found := slices.BinarySearch(messages, u.old.hash(id))
		return found
	}
	pruned, more, err := u.Table.Prune(ctx, u.consumer, hasLetter, now.Add(-pruneDelay))
	return more && pruned > 0, err
}
