package ledger

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Tally counts a Kafka key's followers, which are the records after the first in a packed envelope.
// `siding status` needs it because SQS counts only envelopes. The key's hold has the count of those
// sent, and a tally row the count of those finished. Both start at the hold's first ticket, so that
// a row left by an earlier hold is always lower.
type Tally struct {
	Stream string `json:"stream"`
	// Key is HoldKey of the record's key.
	Key   string `json:"key"`
	Count int64  `json:"count"`
}

type storedTally struct {
	versioned
	Count int64 `json:"count"`
}

func (l Ledger) tallyKey(stream, key string) Key { return l.key("tally#"+stream+"#"+key, "-") }

// SaveTallies records how far keys' followers are finished.
func (l Ledger) SaveTallies(ctx context.Context, tallies []Tally, now time.Time) error {
	highest := map[Key]int64{}
	for _, t := range tallies {
		key := l.tallyKey(t.Stream, t.Key)
		highest[key] = max(highest[key], t.Count)
	}
	var rows []Row
	for key, count := range highest {
		row, err := rowWith(key, storedTally{current, count}, now.Add(deliveryLife))
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	if rows == nil {
		return nil
	}
	return l.Table.Put(ctx, rows)
}

// Followers counts a stream's unfinished followers.
func (l Ledger) Followers(ctx context.Context, stream string) (n int, err error) {
	rows, err := l.Table.List(ctx, l.holdsPartition(stream), 0)
	if err != nil {
		return 0, err
	}
	all, err := heldKeysOf(rows)
	packed := map[Key]HeldKey{}
	for key, held := range all {
		if held.LastTally > held.FirstTally {
			packed[l.tallyKey(stream, key)] = held
		}
	}
	if len(packed) == 0 {
		return 0, err
	}
	finished, err := l.Table.Get(ctx, slices.Collect(maps.Keys(packed)))
	for key, held := range packed {
		tally, _ := documentOf[storedTally](finished[key]) // with no row, none is finished
		n += int(max(held.LastTally-max(tally.Count, held.FirstTally), 0))
	}
	return n, err
}
