package ledger

import (
	"context"
	"maps"
	"time"
)

// AllCauses is the key in Brake.Outages of an outage in which nothing succeeds.
const AllCauses = "all"

// Brake is a consumer's record of the outages that it has detected.
type Brake struct {
	// Outages are keyed by cause id, or by AllCauses.
	Outages map[string]Outage `json:"outages,omitempty"`
	// LastSuccess is the latest success that any writer of the row knew of.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// ReleasedAt is when an outage of all causes last ended.
	ReleasedAt time.Time `json:"released_at,omitzero"`

	serial int64
}

// Outage is one outage, or the failures that may yet add up to one.
type Outage struct {
	// Cause and CauseID are those of the failure that set the brake.
	Cause   string `json:"cause,omitempty"`
	CauseID string `json:"cause_id,omitempty"`
	// Declared is set if the handler returned Unavailable.
	Declared bool `json:"declared,omitempty"`
	// Failures holds the time of each failure so far, by a hash of its key or
	// message. It is emptied when the brake is set.
	Failures map[string]time.Time `json:"failures,omitempty"`
	// Since is when the brake was set, or zero. Until is when it stops holding messages.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// ProbedAt paces the probes. After Until it is renewed by the failures that go on.
	ProbedAt time.Time `json:"probed_at,omitzero"`
}

// outageLifetime is how long an outage lasts with no probe. Held messages return
// at least every 15 minutes, so by then none is left.
const outageLifetime = 45 * time.Minute

// IsSet reports whether the brake was set for this outage and not released. It may have run out.
func (o Outage) IsSet(now time.Time) bool {
	return !o.Since.IsZero() && now.Sub(o.ProbedAt) < outageLifetime
}

// IsOn reports whether the brake holds messages for this outage.
func (o Outage) IsOn(now time.Time) bool { return o.IsSet(now) && now.Before(o.Until) }

// Clone returns a copy that can be changed.
func (b Brake) Clone() Brake {
	outages := make(map[string]Outage, len(b.Outages))
	for key, o := range b.Outages {
		o.Failures = maps.Clone(o.Failures)
		outages[key] = o
	}
	b.Outages = outages
	return b
}

type storedBrake struct {
	versioned
	Brake
}

// Brake reads the consumer's brake.
func (l Ledger) Brake(ctx context.Context) (Brake, error) {
	key := l.key("brake", "-")
	rows, err := l.Table.Get(ctx, []Key{key})
	row, found := rows[key]
	if !found {
		return Brake{}, err
	}
	stored, err := documentOf[storedBrake](row)
	stored.serial = row.Serial
	return stored.Brake, err
}

// SaveBrake writes a brake that was read and changed, and returns it as it is
// now stored. The error is ErrConflict if someone else has written it since.
func (l Ledger) SaveBrake(ctx context.Context, b Brake) (Brake, error) {
	row, err := rowWith(l.key("brake", "-"), storedBrake{current, b}, time.Time{})
	if err != nil {
		return b, err
	}
	row.Serial = b.serial + 1
	if err := l.Table.Advance(ctx, row); err != nil {
		return b, err
	}
	b.serial++
	return b, nil
}
