package brake

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// A process reads the row again once its copy is older than maxAge. If a message may be dead-lettered, the limit is
	// maxAgeForALetter. A timestamp in the stored row may also lag by up to maxAge.
	maxAge, maxAgeForALetter = time.Second, 250 * time.Millisecond
	// A write that conflicts with another is retried after a random pause, whose limit grows by pauseStep with each try.
	maxTries, pauseStep = 10, 20 * time.Millisecond
	// The brake concludes that nothing succeeds when enoughFailures messages fail within the window,
	// with no success since. If the errors point at a dependency, enoughOfDependencies messages suffice.
	enoughFailures, enoughOfDependencies, window = 10, 3, 5 * time.Minute
	// These bound the row's size.
	maxCauses, maxHeld = 10, 3
	// overdue is how long a held message still counts after it should have come back.
	overdue = 30 * time.Second
)

// sharedRow is a process's copy of the row. Its times only move forward, so two copies are merged by
// taking the later value of each.
type sharedRow struct {
	ledger ledger.Ledger
	now    func() time.Time
	random func() float64
	// stored is the row as it was last read or written. row adds what this process has seen since.
	stored, row ledger.Brake
	readAt      time.Time
	err         error
	// failedWrites counts the writes that have failed since the last successful one.
	failedWrites int
}

// refresh reads the row, unless the last read is younger than limit. If the read fails, the process keeps its current copy.
func (s *sharedRow) refresh(ctx context.Context, limit time.Duration) {
	if s.now().Sub(s.readAt) < limit {
		return
	}
	stored, err := s.ledger.Brake(ctx)
	if s.readAt, s.err = s.now(), err; err == nil {
		s.stored, s.row = stored, merge(stored, s.row, s.readAt)
	}
}

func (s *sharedRow) write(ctx context.Context) (err error) {
	if s.failedWrites >= 2 {
		s.row.BusyAt = s.now().UTC()
	}
	s.failedWrites++
	if s.row, err = s.ledger.SaveBrake(ctx, s.row); err == nil {
		s.stored, s.failedWrites = s.row.Clone(), 0
	}
	return err
}

// Save writes what this process has seen, if other processes need to know it.
func (s *sharedRow) Save(ctx context.Context) (err error) {
	for try := 0; try < maxTries && s.err == nil && s.hasNews(); try++ {
		if try > 0 {
			time.Sleep(time.Duration(s.random() * float64(try) * float64(pauseStep)))
			s.readAt = time.Time{}
		}
		if s.refresh(ctx, pauseStep); s.err == nil && s.hasNews() {
			if err := s.write(ctx); !errors.Is(err, ledger.ErrConflict) {
				s.err = err
			}
		}
	}
	if err, s.err = s.err, nil; err != nil {
		s.stored = s.row.Clone() // so that healthy batches do not keep trying
	}
	return err
}

// hasNews reports whether the stored row lacks something that is worth a write.
func (s *sharedRow) hasNews() bool {
	now, row, stored := s.now(), &s.row, &s.stored
	age(stored, now)
	if row.Test.Letters > stored.Test.Letters || row.Test.BusyUntil.Sub(stored.Test.BusyUntil) >= maxAge {
		return true
	}
	// If writes to the row often conflict, failures just after a success are not worth a write.
	// Otherwise many processes would keep adding and clearing them.
	mayAdd := now.Sub(stored.BusyAt) > window || now.Sub(stored.LastSuccess) >= maxAge
	if added := cmp.Or(row.FailingSince.Compare(stored.FailingSince), len(row.Failures)-len(stored.Failures)); added < 0 || (added > 0 && mayAdd) {
		return true
	}
	hasRoom := len(stored.Causes) < maxCauses || slices.ContainsFunc(slices.Collect(maps.Values(stored.Causes)), func(c ledger.Cause) bool { return now.After(lastActive(c)) })
	for id, c := range row.Causes {
		was, known := stored.Causes[id]
		lag := max(c.LastFailed.Sub(was.LastFailed), c.Recovered.Sub(was.Recovered), c.BackAt().Sub(was.BackAt()), c.BlocksUntil.Sub(was.BlocksUntil))
		if (known || hasRoom) && (lag >= maxAge || len(c.Held) > len(was.Held)) {
			return true
		}
	}
	return false
}

// age removes a row's outdated entries. It sets FailingSince if enough failures remain to show that nothing succeeds.
func age(row *ledger.Brake, now time.Time) {
	maps.DeleteFunc(row.Causes, func(_ string, c ledger.Cause) bool { return now.Sub(lastActive(c)) > retry.MaxOutageBackoff })
	cleared := retry.Later(row.LastSuccess, row.ResumedAt)
	if !row.FailingSince.After(cleared) || (len(row.Causes) == 0 && now.Sub(row.FailingSince) > window) {
		row.FailingSince, row.Test = time.Time{}, ledger.KeyTest{}
	}
	earliest, ofDependencies := now.Add(window), 0
	for subject, f := range row.Failures {
		if !f.At.After(cleared) || now.Sub(f.At) > window || !row.FailingSince.IsZero() {
			delete(row.Failures, subject)
		} else if earliest = slices.MinFunc([]time.Time{earliest, f.At}, time.Time.Compare); f.OfDependency {
			ofDependencies++
		}
	}
	if len(row.Failures) >= enoughFailures || ofDependencies >= enoughOfDependencies {
		row.FailingSince = earliest
		clear(row.Failures)
	}
}

// merge returns the stored row, updated with what this process's own copy adds.
func merge(stored, own ledger.Brake, now time.Time) ledger.Brake {
	row := stored.Clone()
	row.LastSuccess = retry.Later(row.LastSuccess, own.LastSuccess)
	own.LastSuccess, own.ResumedAt = row.LastSuccess, row.ResumedAt
	age(&row, now)
	age(&own, now)
	if row.FailingSince.IsZero() {
		row.FailingSince = own.FailingSince
	}
	if own.Test.PickedAt.Equal(row.Test.PickedAt) {
		row.Test.BusyUntil, row.Test.Letters = retry.Later(row.Test.BusyUntil, own.Test.BusyUntil), max(row.Test.Letters, own.Test.Letters)
	}
	maps.Copy(row.Failures, own.Failures)
	for id, c := range own.Causes {
		if known, found := row.Causes[id]; found {
			c = mergeCause(known, c, now)
		}
		row.Causes[id] = c
	}
	keepLatest(row.Causes, maxCauses, lastActive)
	age(&row, now)
	return row
}

// mergeCause merges two copies of a cause. It keeps c's text, so that text which an operator has erased is not restored.
func mergeCause(c, other ledger.Cause, now time.Time) ledger.Cause {
	c.Began, c.Since, c.LastFailed = retry.Later(c.Began, other.Began), retry.Later(c.Since, other.Since), retry.Later(c.LastFailed, other.LastFailed)
	c.Recovered, c.Until, c.BlocksUntil = retry.Later(c.Recovered, other.Recovered), retry.Later(c.Until, other.Until), retry.Later(c.BlocksUntil, other.BlocksUntil)
	held := map[string]time.Time{}
	for _, each := range []map[string]time.Time{c.Held, other.Held} {
		for id, back := range each {
			if now.Sub(back) < overdue || back.Equal(c.BackAt()) {
				held[id] = retry.Later(held[id], back)
			}
		}
	}
	c.Held = keepLatest(held, maxHeld, func(back time.Time) time.Time { return back })
	return c
}

// keepLatest deletes all but the n latest entries of m.
func keepLatest[V any](m map[string]V, n int, timeOf func(V) time.Time) map[string]V {
	keys := slices.Sorted(maps.Keys(m))
	slices.SortStableFunc(keys, func(a, b string) int { return timeOf(m[b]).Compare(timeOf(m[a])) })
	for _, key := range keys[min(n, len(keys)):] {
		delete(m, key)
	}
	return m
}

func lastActive(c ledger.Cause) time.Time { return retry.Later(c.LastFailed, c.BackAt()) }

// OncePaused is the cause of messages that consumer.Once keeps from running. Resume does not apply
// to it: they still would not run, and would only spend their attempts.
const OncePaused = "consumer.Once is paused after three unknown outcomes in a row, until one try succeeds"

// isResumable reports whether Resume releases the messages that are held for a cause.
func isResumable(c ledger.Cause) bool { return c.ID != letter.CauseID(OncePaused) }

// Holding returns the causes for which a row shows held messages, the oldest first.
func Holding(row ledger.Brake, now time.Time) []ledger.Cause {
	causes := slices.SortedFunc(maps.Values(row.Causes), func(a, b ledger.Cause) int { return a.Began.Compare(b.Began) })
	return slices.DeleteFunc(causes, func(c ledger.Cause) bool {
		return now.Sub(c.BackAt()) >= overdue || (isResumable(c) && !c.Began.After(row.ResumedAt))
	})
}

// BlocksOthers reports whether other messages wait behind those that are held for a cause.
func BlocksOthers(c ledger.Cause, now time.Time) bool { return now.Sub(c.BlocksUntil) < overdue }

// Resume stops holding messages for a consumer's current causes. It returns the causes that had held messages.
func Resume(ctx context.Context, l ledger.Ledger, now time.Time) (held []ledger.Cause, err error) {
	for range maxTries {
		var row ledger.Brake
		if row, err = l.Brake(ctx); err != nil {
			return nil, err
		}
		if age(&row, now); len(row.Causes) == 0 {
			return nil, nil
		}
		held = slices.DeleteFunc(Holding(row, now), func(c ledger.Cause) bool { return !isResumable(c) })
		row.ResumedAt = now.UTC()
		if _, err = l.SaveBrake(ctx, row); !errors.Is(err, ledger.ErrConflict) {
			break
		}
	}
	return held, err
}
