package ledger

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Replayed names one replay of a message.
type Replayed struct {
	ID     string
	Replay int
}

// storedHeld is the row that tells a running replay command that a replayed message is held.
type storedHeld struct {
	versioned
	CauseID string `json:"cause_id"`
}

// heldLife is how long the row is kept. Each delivery of a held message writes the row again, and deliveries are less than
// heldLife apart.
const heldLife = time.Hour

// SaveHeld records that replays are held, with the id of each one's cause.
func (l Ledger) SaveHeld(ctx context.Context, causeIDs map[Replayed]string, now time.Time) error {
	return putAll(ctx, l, causeIDs, now.Add(heldLife), l.heldKey, func(causeID string) any { return storedHeld{current, causeID} })
}

// Held returns the cause id of each of the replays that has been held.
func (l Ledger) Held(ctx context.Context, replays []Replayed) (causeIDs []string, err error) {
	held, err := getAll(ctx, l, replays, l.heldKey, func(s storedHeld) string { return s.CauseID })
	return slices.Sorted(maps.Values(held)), err
}

// heldKey hashes the message's ID, so that the row holds nothing that would need erasing.
func (l Ledger) heldKey(r Replayed) Key {
	return l.key(settings.HeldRows, HashKey(r.ID+"#"+strconv.Itoa(r.Replay)), "-")
}
