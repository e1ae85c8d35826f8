// Package brake tells an outage from bad messages, and stops retries during one.
//
// When several messages fail on their first run with no success between them, or
// with one cause that points at a dependency, the brake is set. A message that
// has failed that way is then held: it waits without running or spending an
// attempt. A few held messages run as probes, and a success releases the rest.
//
// All of a consumer's processes share one ledger row. A process reads it only
// when it meets a failure or a waiting message, and writes it only to change it.
package brake

import (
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
	// maxAge is how long a process uses the row without reading it again.
	maxAge = 250 * time.Millisecond
	// maxTries bounds the writes of one change when other processes write too.
	maxTries = 6
	// A probe is allowed every sixtieth of the outage's age, within these limits.
	minProbeInterval, maxProbeInterval = time.Second, time.Minute
	// probeBurst is how many unused probes are saved up. Held messages tend to return
	// together, and each of those invocations should find out for itself.
	probeBurst = 8
)

// Brake is one process's view of its consumer's brake. It serves one invocation at a time.
type Brake struct {
	ledger ledger.Ledger
	policy retry.Policy
	now    func() time.Time

	row    ledger.Brake
	readAt time.Time
	// started is the time that stands for the current invocation's runs.
	started     time.Time
	lastSuccess time.Time
}

// New returns a brake that knows of no outage.
func New(l ledger.Ledger, p retry.Policy, now func() time.Time) *Brake {
	return &Brake{ledger: l, policy: p, now: now}
}

// Begin is called at the start of each invocation.
func (b *Brake) Begin() {
	// What runs now comes after all that this process knows of, whatever the clocks say.
	before := []time.Time{b.row.Outages[ledger.AllCauses].Since, b.started}
	b.started = b.now().UTC()
	for _, known := range before {
		if !b.started.After(known) {
			b.started = known.Add(time.Nanosecond)
		}
	}
}

// Update sets or releases the brake by what some runs showed. After an error this
// process goes by its own evidence. A healthy batch makes no call, unless it ends an
// outage that this process knows of.
func (b *Brake) Update(ctx context.Context, e Evidence) error {
	if e.Succeeded {
		b.lastSuccess = b.started
	}
	if !e.Waiting && len(e.Failures) == 0 && len(b.row.Outages) == 0 {
		return nil
	}
	d := detector{e, b.policy, b.started, b.lastSuccess, b.now().UTC()}
	// Beside a success, only a dependency's failure can be part of an outage.
	mayBeOutage := func(f Failure) bool { return !e.Succeeded || f.Declared || f.Unreachable }
	if known := b.row.Clone(); !d.apply(&known) && !e.Waiting && !slices.ContainsFunc(e.Failures, mayBeOutage) {
		b.row = known
		return nil
	}
	return b.change(ctx, d.apply)
}

// Holding returns the outage, if any, for which a message with this history is held.
func (b *Brake) Holding(h retry.History) (key string, o ledger.Outage, held bool) {
	now := b.now()
	if len(b.row.Outages) == 0 || !b.policy.MayHold(h, now) {
		return "", o, false
	}
	if o = b.row.Outages[ledger.AllCauses]; o.IsOn(now) {
		return ledger.AllCauses, o, true
	}
	key = letter.CauseID(h.Last().ToCause())
	o = b.row.Outages[key]
	return key, o, o.IsOn(now)
}

// ClaimProbe reports whether one held message of an outage may run now. A message that
// has been a probe before leaves a margin, so that the others get a turn too.
func (b *Brake) ClaimProbe(ctx context.Context, key string, again bool) (claimed bool, err error) {
	err = b.change(ctx, func(row *ledger.Brake) bool {
		o, now := row.Outages[key], b.now().UTC()
		interval := min(max(now.Sub(o.Since)/60, minProbeInterval), maxProbeInterval)
		saved, needed := min(now.Sub(o.ProbedAt), probeBurst*interval), interval
		if again {
			needed *= 2
		}
		if claimed = o.IsOn(now) && saved >= needed; claimed {
			o.ProbedAt = now.Add(interval - saved)
			row.Outages[key] = o
		}
		return claimed
	})
	return claimed && !errors.Is(err, ledger.ErrConflict), err
}

// change applies edit to the latest row, and writes the result if edit says so.
func (b *Brake) change(ctx context.Context, edit func(*ledger.Brake) bool) (err error) {
	for try := range maxTries {
		var readErr error
		if now := b.now(); try > 0 || now.Sub(b.readAt) >= maxAge {
			var stored ledger.Brake
			if stored, readErr = b.ledger.Brake(ctx); readErr == nil {
				b.row, b.readAt = stored, now
			}
		}
		b.row = b.row.Clone()
		if !edit(&b.row) || readErr != nil {
			return readErr
		}
		if b.row, err = b.ledger.SaveBrake(ctx, b.row); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
	b.readAt = time.Time{}
	return err
}

// Release ends every outage of a consumer, and returns those that were on.
func Release(ctx context.Context, l ledger.Ledger, now time.Time) (released []ledger.Outage, err error) {
	b := New(l, retry.Policy{}, func() time.Time { return now })
	err = b.change(ctx, func(row *ledger.Brake) bool {
		released = slices.DeleteFunc(slices.Collect(maps.Values(row.Outages)), func(o ledger.Outage) bool { return !o.IsOn(now) })
		changed := len(row.Outages) > 0
		row.Outages, row.ReleasedAt = nil, now.UTC()
		return changed
	})
	return released, err
}
