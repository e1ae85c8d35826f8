package memstack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// table implements ledger.Table in memory.
type table struct {
	stage      *Stage
	throughput *dynamo.Throughput

	mu sync.Mutex
	// partitions holds the rows by partition key and then by sort key.
	partitions map[string]map[string]ledger.Row
}

func (t *table) store(row ledger.Row) {
	if t.partitions[row.Partition] == nil {
		t.partitions[row.Partition] = map[string]ledger.Row{}
	}
	t.partitions[row.Partition][row.Sort] = row
}

func entryID(key ledger.Key) string { return key.Partition + " " + key.Sort }

// do simulates a DynamoDB call on the given rows. If admit returns no error, it runs apply with the table locked.
func (t *table) do(ctx context.Context, action, partition string, rows []ledger.Row, admit func() error, apply func(except []string) error) error {
	call := Call{Ledger, fakesqs.Call{Action: action, Queue: partition}}
	for _, row := range rows {
		call.Entries = append(call.Entries, fakesqs.Entry{ID: entryID(row.Key), Body: row.Data})
	}
	slices.SortFunc(call.Entries, func(a, b fakesqs.Entry) int { return cmp.Compare(a.ID, b.ID) })
	return t.stage.callStore(ctx, call, func(except []string) error {
		if err := admit(); err != nil {
			return err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		return apply(except)
	})
}

// write is like do, but first waits for enough throughput to write the rows.
func (t *table) write(ctx context.Context, action, partition string, rows []ledger.Row, apply func(except []string) error) error {
	return t.do(ctx, action, partition, rows, func() error { return t.admit(ctx, rows, t.mayWrite) }, apply)
}

func (t *table) Get(ctx context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	asked := make([]ledger.Row, len(keys))
	for i, key := range keys {
		asked[i].Key = key
	}
	found := map[ledger.Key]ledger.Row{}
	admit := func() error { return t.admit(ctx, asked, t.mayRead) }
	err := t.do(ctx, "Get", "", asked, admit, func([]string) error {
		for _, key := range keys {
			if row, ok := t.partitions[key.Partition][key.Sort]; ok {
				t.returned(key.Partition, row)
				found[key] = row
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (t *table) Put(ctx context.Context, rows []ledger.Row) error {
	return t.write(ctx, "Put", "", rows, func(except []string) error {
		for _, row := range rows {
			if !slices.Contains(except, entryID(row.Key)) {
				t.store(row)
			}
		}
		return nil
	})
}

func (t *table) List(ctx context.Context, partition string, limit int) (rows []ledger.Row, err error) {
	admit := func() error { return t.retry(ctx, func() bool { return t.throughput.Read(partition, true) }) }
	err = t.do(ctx, "List", partition, nil, admit, func([]string) error {
		if rows = t.sorted(partition); limit > 0 {
			rows = rows[:min(limit, len(rows))]
		}
		t.returned(partition, rows...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func (t *table) Advance(ctx context.Context, row ledger.Row) error {
	return t.write(ctx, "Advance", row.Partition, []ledger.Row{row}, func(except []string) error {
		if old := t.partitions[row.Partition][row.Sort]; old.Serial > row.Serial || (old.Serial == row.Serial && old.Data != row.Data) {
			return &ledger.ConflictError{Stored: old}
		}
		if len(except) == 0 {
			t.store(row)
		}
		return nil
	})
}

// Increase makes the same two calls as ledger.DynamoDB, so that it takes as long and costs as much.
func (t *table) Increase(ctx context.Context, row ledger.Row, by, limit int64) (before int64, err error) {
	addIf := func(allowed func(stored *ledger.Row) bool) error {
		return t.write(ctx, "Increase", row.Partition, []ledger.Row{row}, func(except []string) error {
			stored := t.partitions[row.Partition][row.Sort]
			if !allowed(&stored) {
				return ledger.ErrConflict
			}
			if before, stored.Serial = stored.Serial, stored.Serial+by; len(except) == 0 {
				t.store(stored)
			}
			return nil
		})
	}
	err = addIf(func(stored *ledger.Row) (isBehind bool) {
		isBehind, *stored = stored.Serial < row.Serial, row
		return isBehind
	})
	if errors.Is(err, ledger.ErrConflict) {
		err = addIf(func(stored *ledger.Row) bool { return stored.Serial <= limit })
	}
	return before, err
}

func (t *table) Release(ctx context.Context, key ledger.Key, serial int64) error {
	return t.write(ctx, "Release", key.Partition, []ledger.Row{{Key: key}}, func(except []string) error {
		if len(except) == 0 && t.partitions[key.Partition][key.Sort].Serial == serial {
			delete(t.partitions[key.Partition], key.Sort)
		}
		return nil
	})
}

func (t *table) sorted(partition string) []ledger.Row {
	return slices.SortedFunc(maps.Values(t.partitions[partition]), func(a, b ledger.Row) int { return cmp.Compare(a.Sort, b.Sort) })
}

// Rows returns the ledger rows whose partition key contains text.
func (s *Stage) Rows(text string) (rows []ledger.Row) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	for _, partition := range slices.Sorted(maps.Keys(s.table.partitions)) {
		if strings.Contains(partition, text) {
			rows = append(rows, s.table.sorted(partition)...)
		}
	}
	return rows
}
