package ledger

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// equalSlackDays is how much longer a count is kept than its letters. A failed replay writes a new letter, so a message can
	// stay in the archive past one retention period.
	equalSlackDays = 365
	// parallelCounts is high because DynamoDB has no batch call for conditional writes.
	parallelCounts = 64
)

// Arrivals says how many messages of one batch share an ID.
type Arrivals struct {
	// New counts the messages that get numbers never given out before.
	New int
	// Repeated counts the messages that may have been numbered before. They reuse the latest numbers.
	Repeated int
}

// storedCount is the row of one ID. Its serial is the highest number given out.
type storedCount struct {
	versioned
	// Writer is random. Without it, two writers' rows could be identical, and Advance would accept both.
	Writer string `json:"writer"`
}

// NumberEqual numbers the messages that share each ID, from 1. Each ID gets a range of consecutive numbers, with the repeated
// messages first. The result has the start of each range. After an error, the result may be incomplete, but its entries are
// valid. If letterDays is 0, the counts never expire.
func (l Ledger) NumberEqual(ctx context.Context, arrivals map[string]Arrivals, now time.Time, letterDays int) (map[string]int64, error) {
	var expires time.Time
	if letterDays > 0 {
		expires = now.AddDate(0, 0, letterDays+equalSlackDays)
	}
	blank, err := rowWith(Key{}, storedCount{current, rand.Text()}, expires)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(arrivals))
	keys := make([]Key, len(ids))
	for i, id := range ids {
		keys[i] = l.key(settings.EqualRows, id, "-")
	}
	stored, err := l.Table.Get(ctx, keys)
	if err != nil {
		return nil, err
	}
	var (
		mu     sync.Mutex
		writes errgroup.Group
	)
	firsts := make(map[string]int64, len(ids))
	writes.SetLimit(parallelCounts)
	for i, id := range ids {
		writes.Go(func() error {
			row, count := blank, stored[keys[i]].Serial
			repeated := int64(arrivals[id].Repeated)
			first := max(count-repeated, 0) + 1
			row.Key, row.Serial = keys[i], max(count, repeated)+int64(arrivals[id].New)
			if row.Serial > count {
				if err := l.Table.Advance(ctx, row); err != nil {
					return err
				}
			}
			mu.Lock()
			defer mu.Unlock()
			firsts[id] = first
			return nil
		})
	}
	err = writes.Wait()
	return firsts, err
}
