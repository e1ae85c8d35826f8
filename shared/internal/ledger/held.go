package ledger

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Replayed names one replay of a message.
type Replayed struct {
	ID     string
	Replay int
}

// storedHeld tells a replay that is under way that one of its letters is held.
type storedHeld struct {
	versioned
	CauseID string `json:"cause_id"`
}

// heldLife is longer than a held message waits between two deliveries, each of which writes the row again.
const heldLife = time.Hour

// SaveHeld records that replays are held, with the id of each one's cause.
func (l Ledger) SaveHeld(ctx context.Context, causeIDs map[Replayed]string, now time.Time) error {
	named := map[string]string{}
	for r, causeID := range causeIDs {
		named[r.name()] = causeID
	}
	return putAll(ctx, l, named, now.Add(heldLife), l.heldKey, func(causeID string) any { return storedHeld{current, causeID} })
}

// Held returns the cause id of each of the replays that has been held.
func (l Ledger) Held(ctx context.Context, replays []Replayed) (causeIDs []string, err error) {
	names := make([]string, len(replays))
	for i, r := range replays {
		names[i] = r.name()
	}
	held, err := getAll(ctx, l, names, l.heldKey, func(s storedHeld) string { return s.CauseID })
	return slices.Sorted(maps.Values(held)), err
}

// name is a hash, so that the row holds nothing to erase.
func (r Replayed) name() string { return HashKey(r.ID + "#" + strconv.Itoa(r.Replay)) }

func (l Ledger) heldKey(name string) Key { return Key{l.partition("held#" + name), "-"} }
