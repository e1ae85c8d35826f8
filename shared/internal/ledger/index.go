package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The archive index has a row for each letter that passed through a DLQ. Rows are sorted by
// ID, so one query of each shard finds a full ID or a prefix.

const (
	indexPartition = "places"
	// indexSlackDays keeps a row past its object's expiry, because S3 lifecycle rules can run late.
	indexSlackDays = 30
	// idSeparator ends the ID in a sort key. It sorts before every other printable character.
	idSeparator = " "
	// enoughIDs is how many matching IDs are read before a prefix is reported as ambiguous.
	enoughIDs     = 10
	indexPageRows = 100
)

type storedIndexEntry struct {
	versioned
	Object string `json:"object"`
}

// indexID shortens an ID to fit in a sort key. A collision only costs an extra object read.
func indexID(id string) string { return fmt.Sprintf("%.200s", strings.ToValidUTF8(id, "")) }

// IndexEntry names a letter in an archive object.
type IndexEntry struct {
	ID string
	// SQSID is the ID of the DLQ message that carried the letter.
	SQSID string
}

// SaveIndex records that an archive object holds these letters. A row's key does not depend on the
// object, so a letter that is delivered again in another batch replaces its row and leaves no
// orphan. If letterDays is 0, the rows never expire.
func (l Ledger) SaveIndex(ctx context.Context, object string, letters []IndexEntry, now time.Time, letterDays int) error {
	var expires time.Time
	if letterDays > 0 {
		expires = now.AddDate(0, 0, letterDays+indexSlackDays)
	}
	row, err := rowWith(Key{}, storedIndexEntry{current, object}, expires)
	if err != nil {
		return err
	}
	rows, seen := make([]Row, 0, len(letters)), make(map[Key]bool, len(letters))
	for _, e := range letters {
		sum := sha256.Sum256([]byte(e.SQSID))
		if row.Key = l.shardedKey(indexPartition, e.ID, fmt.Sprintf("%s%s%x", indexID(e.ID), idSeparator, sum[:8])); !seen[row.Key] {
			rows, seen[row.Key] = append(rows, row), true
		}
	}
	return l.Table.Put(ctx, rows)
}

// IndexedObjects returns the objects that hold a consumer's letters whose ID starts
// with prefix. If many IDs match, it stops early and complete is false, but the
// objects of an exact match are always included. If one of the objects does not exist,
// its letters may be in others that the index does not name.
func (d DynamoDB) IndexedObjects(ctx context.Context, consumer, prefix string) (objects []string, complete bool, err error) {
	if prefix = indexID(prefix); prefix == "" {
		return nil, false, nil
	}
	read := func(ctx context.Context, partition string) rowSeq {
		return firstMatches(d.query(ctx, partition, prefix, indexPageRows), prefix)
	}
	var rows []Row
	for row, err := range (Ledger{Consumer: consumer}).readShards(ctx, indexPartition, read) {
		if err != nil {
			return nil, false, err
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Sort, b.Sort) })
	ids := map[string]bool{}
	err = decodeEach(firstMatches(seqOf(rows, nil), prefix), func(row Row, entry storedIndexEntry) {
		if ids[indexedID(row)] = true; !slices.Contains(objects, entry.Object) {
			objects = append(objects, entry.Object)
		}
	})
	return objects, len(ids) <= enoughIDs, err
}

// firstMatches ends sorted index rows once they have more than enoughIDs IDs and are past any exact match.
func firstMatches(rows rowSeq, prefix string) rowSeq {
	return func(yield func(Row, error) bool) {
		ids := map[string]bool{}
		for row, err := range rows {
			ids[indexedID(row)] = true
			if !yield(row, err) || (len(ids) > enoughIDs && row.Sort > prefix+idSeparator+"~") {
				return
			}
		}
	}
}

func indexedID(row Row) string { return row.Sort[:max(strings.LastIndex(row.Sort, idSeparator), 0)] }
