package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/settings"
)

// The change log lists the messages whose status or outcome rows were written lately, so that a summary can be brought up to date
// without reading every row. A writer logs a message before it writes such a row. After a crash, an entry may have no matching
// change, but every change has an entry.

const (
	// LogLife is how far back the change log can be trusted. Its rows are kept a day longer.
	LogLife = 6 * 24 * time.Hour
	// One log entry covers the writes that start within entryCovers after it. Each write is abandoned after writeTimeout. So a
	// write that takes effect at all does so within settleTime of its entry.
	entryCovers  = 15 * time.Second
	writeTimeout = 20 * time.Second
	settleTime   = time.Minute

	changeShards = 4
	idsPerEntry  = 100
)

type storedChange struct {
	versioned
	IDs []string `json:"ids"`
}

// changePartition ends in "status" because an operator's IAM policy allows writes to such keys.
func (l Ledger) changePartition(shard int) string {
	return l.partition(settings.ChangeRows, fmt.Sprintf("%d#%s", shard, settings.StatusRows))
}

func changeSort(at time.Time) string { return at.UTC().Format("20060102T150405") }

// changeRows returns the log's entries for messages that are about to change.
func (l Ledger) changeRows(ids []string) (rows []Row, _ error) {
	now := awsTime(time.Now())
	for chunk := range slices.Chunk(ids, idsPerEntry) {
		key := Key{l.changePartition(shardOf(chunk[0]) % changeShards), changeSort(now) + " " + rand.Text()}
		row, err := rowWith(key, storedChange{current, chunk}, now.Add(LogLife+24*time.Hour))
		if err != nil {
			return nil, err
		}
		row.Serial = 1
		rows = append(rows, row)
	}
	return rows, nil
}

// Logged is the result of LogChanges. Use it to save the records of the messages that were logged.
type Logged struct {
	ledger Ledger
	at     time.Time
}

// LogChanges writes to the change log that these messages' records are about to be saved.
func (l Ledger) LogChanges(ctx context.Context, ids ...string) (Logged, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	began := time.Now().Round(0) // wall time, which counts a laptop's sleep
	entries, err := l.changeRows(ids)
	if err == nil { // write one row at a time, as an operator's IAM policy allows no batch writes
		err = inChunks(entries, 1, func(one []Row) error { return l.Table.Advance(ctx, one[0]) })
	}
	if err != nil {
		return Logged{ledger: l}, err
	}
	return Logged{l, began}, nil
}

// SaveRecord is Ledger.SaveRecord for one of the logged messages. It logs the message again only
// if LogChanges failed or was long ago.
func (g Logged) SaveRecord(ctx context.Context, id string, s *ReplayRecord) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if time.Since(g.at) > entryCovers {
		if _, err := g.ledger.LogChanges(ctx, id); err != nil {
			return err
		}
	}
	// A row stays under the key that it was read from. Concurrent writers then all use the same key, so only one succeeds.
	if s.unsharded {
		return g.ledger.save(ctx, g.ledger.key(settings.StatusRows, "", id), id, s)
	}
	return g.ledger.save(ctx, g.ledger.statusKey(id), id, s)
}

// Settled returns the time up to which a read is complete, given the time when the read began. The read saw every change that was
// logged before the returned time. Call Settled after the read, because AWS's clock is learned from the read's responses.
func Settled(began time.Time) time.Time { return awsTime(began).Add(-settleTime).Truncate(time.Second) }

// Changes returns the IDs of the messages that were logged at or after the given time, each with the time of its first entry. It
// stops early once it has more than limit IDs.
func (d DynamoDB) Changes(ctx context.Context, consumer string, since time.Time, limit int) (map[string]time.Time, error) {
	var mu sync.Mutex
	var reads errgroup.Group
	changed := map[string]time.Time{}
	add := func(at time.Time, ids []string) (full bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, id := range ids {
			if first, seen := changed[id]; !seen || at.Before(first) {
				changed[id] = at
			}
		}
		return len(changed) > limit
	}
	for shard := range changeShards {
		reads.Go(func() error {
			for row, err := range d.query(ctx, Ledger{Consumer: consumer}.changePartition(shard), changeSort(since), shardPageRows) {
				if err != nil {
					return err
				}
				stored, err := documentOf[storedChange](row)
				if err != nil || add(row.Expires.Add(-LogLife-24*time.Hour), stored.IDs) {
					return err
				}
			}
			return nil
		})
	}
	err := reads.Wait()
	return changed, err
}
