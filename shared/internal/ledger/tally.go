package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Tally counts a key's followers, which are the records after the first in a packed envelope. `siding status` needs it because
// SQS counts only envelopes. The key's lock counts the followers that were sent, and a tally row counts the followers that
// finished. Both counts start at the lock's first ticket, so a tally row left by an earlier lock always has a lower count.
type Tally struct {
	Scope string `json:"stream"`
	// Key is HashKey of the record's key.
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

type storedTally struct {
	versioned
	Count int64 `json:"count"`
}

func (l Ledger) tallyKey(scope, key string) Key { return l.key(settings.TallyRows, scope+"#"+key, "-") }

// SaveTallies records each key's count of finished followers.
func (l Ledger) SaveTallies(ctx context.Context, tallies []Tally, now time.Time) error {
	highest := map[Key]int64{}
	for _, t := range tallies {
		key := l.tallyKey(t.Scope, t.Key)
		highest[key] = max(highest[key], t.Count)
	}
	return putAll(ctx, l, highest, now.Add(deliveryLife), func(key Key) Key { return key }, func(count int64) any { return storedTally{current, count} })
}

// Followers counts a scope's unfinished followers.
func (l Ledger) Followers(ctx context.Context, scope string) (n int, err error) {
	all, err := lockedKeysOf(l.list(ctx, l.locksPartition(scope)))
	packed := map[Key]LockedKey{}
	for key, locked := range all {
		if locked.LastTally > locked.FirstTally {
			packed[l.tallyKey(scope, key)] = locked
		}
	}
	if len(packed) == 0 {
		return 0, err
	}
	finished, err := l.Table.Get(ctx, slices.Collect(maps.Keys(packed)))
	for key, locked := range packed {
		tally, _ := documentOf[storedTally](finished[key]) // with no row, none is finished
		n += int(max(locked.LastTally-max(tally.Count, locked.FirstTally), 0))
	}
	return n, err
}
