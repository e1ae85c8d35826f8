package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// The change log lists the messages whose status or outcome rows were written lately, so that a
// summary can be brought up to date without reading every row. DynamoDB logs a message before it
// writes such a row. A crash can thus leave an entry with no change, but no change without an entry.

const (
	// LogLife is how far back the change log can be trusted. Its rows are kept a day longer.
	LogLife = 6 * 24 * time.Hour
	// An entry covers the writes that start within announceLife of it. Each is given up after
	// writeTimeout, and has taken effect by settleTime after the entry, if it ever does.
	announceLife = 15 * time.Second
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
	return l.partition(fmt.Sprintf("changes#%d#%s", shard, statusPartition))
}

func changeSort(at time.Time) string { return at.UTC().Format("20060102T150405") }

func (l Ledger) changeRows(ids []string) (rows []Row, _ error) {
	now := awsTime(time.Now())
	for chunk := range slices.Chunk(ids, idsPerEntry) {
		key := Key{l.changePartition(mathrand.IntN(changeShards)), changeSort(now) + " " + rand.Text()}
		row, err := rowWith(key, storedChange{current, chunk}, now.Add(LogLife+24*time.Hour))
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

type announcementKey struct{ consumer string }

type announcement struct {
	ids map[string]bool
	at  time.Time
}

// Announce logs in one call that these messages' records are about to be saved. For the next few
// seconds, saving them with the returned context takes one call each instead of two.
func (l Ledger) Announce(ctx context.Context, ids []string) (context.Context, error) {
	d, logs := l.Table.(DynamoDB)
	if !logs {
		return ctx, nil
	}
	a := announcement{map[string]bool{}, time.Now().Round(0)} // wall time, which counts a laptop's sleep
	for _, id := range ids {
		a.ids[id] = true
	}
	rows, err := l.changeRows(ids)
	if err == nil {
		err = d.advanceAll(ctx, rows)
	}
	if err != nil {
		return ctx, err
	}
	return context.WithValue(ctx, announcementKey{l.Consumer}, a), nil
}

func (d DynamoDB) advanceAll(ctx context.Context, rows []Row) error {
	return inChunks(rows, 1, func(one []Row) error { return d.advance(ctx, one[0]) })
}

// loggedPartition matches the keys of status and outcome rows, and captures the consumer.
var loggedPartition = regexp.MustCompile(`^([^#]+)#(?:[0-9a-f]#)?(?:` + statusPartition + `|` + outcomesPartition + `)$`)

// messageOf returns the ID of the message that a status or outcome row is about.
func messageOf(row Row) string {
	stored, _ := documentOf[storedStatus](row) // both kinds have the field; a reader reports a bad row
	return cmp.Or(stored.ID, row.Sort)
}

// writeLogged writes rows, after it has written the log entries that they need. One function writes
// both, because IAM allows a consumer only batch writes and an operator only single ones.
func writeLogged(ctx context.Context, rows []Row, write func(context.Context, []Row) error) error {
	unlogged, timed := map[string][]string{}, false
	for _, row := range rows {
		match := loggedPartition.FindStringSubmatch(row.Partition)
		if match == nil || row.Sort == fenceSort && isUnsharded(row.Key) {
			continue
		}
		timed = true
		a, _ := ctx.Value(announcementKey{match[1]}).(announcement)
		if id := messageOf(row); !a.ids[id] || time.Since(a.at) > announceLife {
			unlogged[match[1]] = append(unlogged[match[1]], id)
		}
	}
	if timed {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, writeTimeout)
		defer cancel()
	}
	for consumer, ids := range unlogged {
		entries, err := Ledger{Consumer: consumer}.changeRows(ids)
		if err == nil {
			err = write(ctx, entries)
		}
		if err != nil {
			return err
		}
	}
	return write(ctx, rows)
}

// Settled returns the time in the change log before which every change had taken effect when a read
// began. Call it after the read, whose responses tell AWS's time.
func Settled(began time.Time) time.Time { return awsTime(began).Add(-settleTime).Truncate(time.Second) }

// Changes returns the IDs of the messages that were logged from since onwards, each with the time
// of its first entry. It stops early once it has more than limit.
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
			for row, err := range d.queryWhere(ctx, Ledger{Consumer: consumer}.changePartition(shard), sortFrom, changeSort(since), shardPageRows) {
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
