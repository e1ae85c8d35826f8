package ledger

import (
	"context"
	"maps"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// Brake is the shared record of a consumer's recent failures. It has no on/off flag. It holds timestamps, which only move
// forward and are ignored once they are old.
type Brake struct {
	// LastSuccess is the start of the latest successful run that any process has reported.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Failures holds the failed first runs since LastSuccess, by a hash of their key or message.
	Failures map[string]FirstFailure `json:"failures,omitempty"`
	// FailingSince is the time of the earliest of Failures. It is set once there are enough to conclude that nothing succeeds.
	FailingSince time.Time `json:"failing_since,omitzero"`
	Test         KeyTest   `json:"test,omitzero"`
	// ResumedAt is when an operator last ended the holding.
	ResumedAt time.Time `json:"resumed_at,omitzero"`
	// BusyAt is when a process last wrote the row after two of its writes had failed.
	BusyAt time.Time `json:"busy_at,omitzero"`
	// Causes is keyed by cause id.
	Causes map[string]Cause `json:"causes,omitempty"`

	// Serial is the stored row's version number.
	Serial int64 `json:"-"`
}

// FirstFailure is a message's first run, which failed.
type FirstFailure struct {
	At time.Time `json:"at"`
	// OfDependency is set if the error points at a dependency.
	OfDependency bool `json:"dependency,omitempty"`
}

// KeyTest describes the one key that is allowed to spend attempts while nothing succeeds. This tests whether the failures come
// from bad messages at the front of each key, and not from an outage.
type KeyTest struct {
	// Key is a hash of the ordering key.
	Key      string    `json:"key"`
	PickedAt time.Time `json:"picked_at"`
	// BusyUntil is when another key may be picked.
	BusyUntil time.Time `json:"busy_until"`
	// Letters counts the dead letters from all the keys tested so far.
	Letters int `json:"letters,omitempty"`
}

// Cause is one cause of failures that are, or may be, held.
type Cause struct {
	// Text is the start of the cause.
	Text string     `json:"cause"`
	ID   string     `json:"cause_id"`
	Kind retry.Kind `json:"kind"`
	// Began is when this cause first failed after a gap of five minutes. Since is when it first failed after its last recovery.
	Began      time.Time `json:"began"`
	Since      time.Time `json:"since"`
	LastFailed time.Time `json:"last_failed"`
	// Recovered is when a message that had failed with this cause last succeeded.
	Recovered time.Time `json:"recovered,omitzero"`
	// Held says when the last few held messages will be back, by a hash of their IDs.
	Held map[string]time.Time `json:"held,omitempty"`
	// Until is when the oldest held messages start to spend their attempts.
	Until time.Time `json:"until,omitzero"`
	// BlocksUntil is when the last held message that blocks other messages will be delivered again.
	BlocksUntil time.Time `json:"blocks_until,omitzero"`
}

// BackAt returns when the last held message will be back, or zero.
func (c Cause) BackAt() (last time.Time) {
	for _, at := range c.Held {
		last = retry.Later(last, at)
	}
	return last
}

// Clone returns a copy that can be changed.
func (b Brake) Clone() Brake {
	failures, causes := map[string]FirstFailure{}, map[string]Cause{}
	maps.Copy(failures, b.Failures)
	for id, c := range b.Causes {
		c.Held = maps.Clone(c.Held)
		causes[id] = c
	}
	b.Failures, b.Causes = failures, causes
	return b
}

type storedBrake struct {
	versioned
	Brake
	// Outages is the second release's form of Causes, keyed by cause id or "all". This release reads it but never writes it.
	Outages map[string]struct {
		Cause    string    `json:"cause"`
		CauseID  string    `json:"cause_id"`
		Declared bool      `json:"declared"`
		Since    time.Time `json:"since"`
		Until    time.Time `json:"until"`
		ProbedAt time.Time `json:"probed_at"`
	} `json:"outages,omitempty"`
}

// brake returns the stored Brake, with any Outages converted to Causes.
func (s storedBrake) brake() Brake {
	b := s.Clone()
	for key, o := range s.Outages {
		if o.Since.IsZero() {
			continue // failures that had not added up to an outage
		}
		// The second release retried held messages at least this often.
		back := o.ProbedAt.Add(retry.OutageBackoff(o.ProbedAt.Sub(o.Since), 1))
		c := Cause{Text: o.Cause, ID: o.CauseID, Kind: retry.NotServed, Began: o.Since, Since: o.Since, LastFailed: o.ProbedAt, Held: map[string]time.Time{key: back}, Until: o.Until}
		if key == "all" {
			b.FailingSince, c.Kind = retry.Later(o.Since, b.LastSuccess.Add(time.Nanosecond)), retry.Other
		}
		if o.Declared {
			c.Kind = retry.Declared
		}
		b.Causes[c.ID] = c
	}
	return b
}

// Brake reads the consumer's brake.
func (l Ledger) Brake(ctx context.Context) (Brake, error) {
	key := l.key(settings.BrakeRows, "", "-")
	rows, err := l.Table.Get(ctx, []Key{key})
	row, found := rows[key]
	if !found {
		return Brake{}.Clone(), err
	}
	stored, err := documentOf[storedBrake](row)
	stored.Serial = row.Serial
	return stored.brake(), err
}

// SaveBrake writes a brake that was read and changed, and returns it as it is
// now stored. The error is ErrConflict if someone else has written it since.
func (l Ledger) SaveBrake(ctx context.Context, b Brake) (Brake, error) {
	err := l.advance(ctx, l.key(settings.BrakeRows, "", "-"), storedBrake{versioned: current, Brake: b}, b.Serial+1, time.Time{})
	if err == nil {
		b.Serial++
	}
	return b, err
}
