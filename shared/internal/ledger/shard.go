package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/siding-dlq/siding/shared/settings"
)

// DynamoDB takes about 1,000 writes a second on one partition key. So the kinds of row that are
// written for every letter are spread over shards, by a hash of the message's ID. The first release
// kept each kind under one unsharded key, and those rows are still read.

// shardCount is part of the stored format, and can never change.
const shardCount = 16

// shardPartition returns a shard's partition key. It ends in the kind, which IAM policies match.
func (l Ledger) shardPartition(kind settings.RowKind, shard int) string {
	return fmt.Sprintf("%s%x#%s", settings.LedgerPrefixOf(l.Consumer), shard, kind)
}

func shardOf(id string) int { return int(sha256.Sum256([]byte(id))[0]) % shardCount }

// shardedKey returns the key of a row about the message with this ID.
func (l Ledger) shardedKey(kind settings.RowKind, id, sort string) Key {
	return Key{l.shardPartition(kind, shardOf(id)), fit(sort, maxSortBytes)}
}

// isUnsharded reports whether key has the first release's unsharded form. Use it only for the kinds of row that are now
// sharded.
func isUnsharded(key Key) bool { return strings.Count(key.Partition, "#") == 1 }

// getSharded reads the rows with the given sharded keys. It first yields any unsharded rows that the first release wrote for
// the same sort keys.
func (l Ledger) getSharded(ctx context.Context, kind settings.RowKind, keys []Key) rowSeq {
	return func(yield func(Row, error) bool) {
		for row, err := range l.getUnsharded(ctx, kind, keys) {
			if !yield(row, err) || err != nil {
				return
			}
		}
		l.get(ctx, keys)(yield)
	}
}

// getUnsharded reads the first release's rows for keys. Most stages have no such rows, and a read for each key would use up the
// one partition's read capacity. So it lists the partition with one query, and reads by key only if the partition has more rows
// than there are keys.
func (l Ledger) getUnsharded(ctx context.Context, kind settings.RowKind, keys []Key) rowSeq {
	if len(keys) == 0 {
		return seqOf(nil, nil)
	}
	partition, wanted := l.partition(kind, ""), map[Key]bool{}
	for _, key := range keys {
		wanted[Key{partition, key.Sort}] = true
	}
	rows, err := l.Table.List(ctx, partition, len(keys)+1)
	if len(rows) > len(keys) {
		return l.get(ctx, slices.Collect(maps.Keys(wanted)))
	}
	return seqOf(slices.DeleteFunc(rows, func(row Row) bool { return !wanted[row.Key] }), err)
}

// readShards reads all partitions of a kind at once. It yields the unsharded rows first, and then
// the shards' rows in no order.
func (l Ledger) readShards(ctx context.Context, kind settings.RowKind, read func(ctx context.Context, partition string) rowSeq) rowSeq {
	type result struct {
		row Row
		err error
	}
	return func(yield func(Row, error) bool) {
		var readers sync.WaitGroup
		defer readers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		results := make(chan result, shardPageRows)
		for shard := range shardCount {
			readers.Go(func() {
				for row, err := range read(ctx, l.shardPartition(kind, shard)) {
					select {
					case results <- result{row, err}:
					case <-ctx.Done():
						return
					}
				}
			})
		}
		go func() {
			readers.Wait()
			close(results)
		}()
		for row, err := range read(ctx, l.partition(kind, "")) {
			if !yield(row, err) || err != nil {
				return
			}
		}
		for r := range results {
			if !yield(r.row, r.err) || r.err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil { // a reader may have stopped short
			yield(Row{}, err)
		}
	}
}
