package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/message"
)

const rowVersion = 1

// versioned is embedded in every row's document.
type versioned struct {
	Version int `json:"version"`
}

var current = versioned{rowVersion}

func (v versioned) version() int { return v.Version }

func rowWith(key Key, document any, expires time.Time) (Row, error) {
	data, err := message.Marshal(document)
	return Row{Key: key, Data: string(data), Expires: expires}, err
}

// advance writes a document if serial is higher than the stored row's, and otherwise returns ErrConflict.
func (l Ledger) advance(ctx context.Context, key Key, document any, serial int64, expires time.Time) error {
	row, err := rowWith(key, document, expires)
	if err != nil {
		return err
	}
	row.Serial = serial
	return l.Table.Advance(ctx, row)
}

// rowSeq yields rows, and ends after an error.
type rowSeq = iter.Seq2[Row, error]

// seqOf turns the result of a Table read into a rowSeq.
func seqOf(rows []Row, err error) rowSeq {
	return func(yield func(Row, error) bool) {
		if err != nil {
			yield(Row{}, err)
			return
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// list reads all of a partition's rows.
func (l Ledger) list(ctx context.Context, partition string) rowSeq {
	return seqOf(l.Table.List(ctx, partition, 0))
}

// get reads the rows with the given keys, and yields them in order of sort key. A key may be given more than once.
func (l Ledger) get(ctx context.Context, keys []Key) rowSeq {
	if len(keys) == 0 {
		return seqOf(nil, nil)
	}
	byKey := func(a, b Key) int { return cmp.Or(cmp.Compare(a.Sort, b.Sort), cmp.Compare(a.Partition, b.Partition)) }
	slices.SortFunc(keys, byKey)
	rows, err := l.Table.Get(ctx, slices.Compact(keys))
	return seqOf(slices.SortedFunc(maps.Values(rows), func(a, b Row) int { return byKey(a.Key, b.Key) }), err)
}

// getAll reads the documents of the given names, and leaves out the names that have no row.
func getAll[N comparable, D document, V any](ctx context.Context, l Ledger, names []N, keyOf func(N) Key, valueOf func(D) V) (map[N]V, error) {
	nameOf, values := make(map[Key]N, len(names)), map[N]V{}
	for _, name := range names {
		nameOf[keyOf(name)] = name
	}
	err := decodeEach(l.get(ctx, slices.Collect(maps.Keys(nameOf))), func(row Row, d D) { values[nameOf[row.Key]] = valueOf(d) })
	if err != nil {
		return nil, err
	}
	return values, nil
}

// putAll writes one row for each value.
func putAll[N comparable, V any](ctx context.Context, l Ledger, values map[N]V, expires time.Time, keyOf func(N) Key, stored func(V) any) error {
	if len(values) == 0 {
		return nil
	}
	rows := make([]Row, 0, len(values))
	for name, value := range values {
		row, err := rowWith(keyOf(name), stored(value), expires)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	return l.Table.Put(ctx, rows)
}

// decodeEach calls visit with each row's document, and stops at the first error.
func decodeEach[D document](rows rowSeq, visit func(Row, D)) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		d, err := documentOf[D](row)
		if err != nil {
			return err
		}
		visit(row, d)
	}
	return nil
}

type document interface{ version() int }

func documentOf[D document](row Row) (D, error) {
	var document D
	err := json.Unmarshal([]byte(row.Data), &document)
	if v := document.version(); v > rowVersion || (err == nil && v < 1) {
		err = fmt.Errorf("it has format version %d and this release reads up to %d", v, rowVersion)
	}
	if err != nil {
		err = fmt.Errorf("read ledger row %q %q: %w", row.Partition, row.Sort, err)
	}
	return document, err
}
