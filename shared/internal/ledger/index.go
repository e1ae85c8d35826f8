package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The archive index has a row for each ID in each archive object. Rows are sorted by
// ID, so one query finds a full ID or a prefix.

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

// SaveIndex records that an archive object holds letters with these IDs. If letterDays
// is 0, the rows never expire.
func (l Ledger) SaveIndex(ctx context.Context, object string, ids []string, now time.Time, letterDays int) error {
	var expires time.Time
	if letterDays > 0 {
		expires = now.AddDate(0, 0, letterDays+indexSlackDays)
	}
	row, err := rowWith(Key{Partition: l.partition(indexPartition)}, storedIndexEntry{current, object}, expires)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(object))
	rows, seen := make([]Row, 0, len(ids)), map[string]bool{}
	for _, id := range ids {
		if row.Sort = fmt.Sprintf("%s%s%x", indexID(id), idSeparator, sum[:8]); !seen[row.Sort] {
			rows, seen[row.Sort] = append(rows, row), true
		}
	}
	return l.Table.Put(ctx, rows)
}

// IndexedObjects returns the objects that hold a consumer's letters whose ID starts
// with prefix. If many IDs match, it stops early and complete is false, but the
// objects of an exact match are always included.
func (d DynamoDB) IndexedObjects(ctx context.Context, consumer, prefix string) (objects []string, complete bool, err error) {
	if prefix = indexID(prefix); prefix == "" {
		return nil, false, nil
	}
	ids := map[string]bool{}
	for row, err := range d.query(ctx, Ledger{Consumer: consumer}.partition(indexPartition), prefix, indexPageRows) {
		if err != nil {
			return nil, false, err
		}
		id := row.Sort[:max(strings.LastIndex(row.Sort, idSeparator), 0)]
		if ids[id] = true; len(ids) > enoughIDs && row.Sort > prefix+idSeparator+"~" {
			return objects, false, nil
		}
		place, err := documentOf[storedIndexEntry](row)
		if err != nil {
			return nil, false, err
		}
		if !slices.Contains(objects, place.Object) {
			objects = append(objects, place.Object)
		}
	}
	return objects, true, nil
}
