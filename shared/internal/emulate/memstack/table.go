package memstack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// table implements ledger.Table in memory.
type table struct {
	stage *Stage
	mu    sync.Mutex
	rows  map[ledger.Key]ledger.Row
}

func entryID(key ledger.Key) string { return key.Partition + " " + key.Sort }

// do makes a call that names the given rows, and runs apply with the table locked.
func (t *table) do(ctx context.Context, action, partition string, rows []ledger.Row, apply func(except []string) error) error {
	call := Call{Ledger, fakesqs.Call{Action: action, Queue: partition}}
	for _, row := range rows {
		call.Entries = append(call.Entries, fakesqs.Entry{ID: entryID(row.Key), Body: row.Data})
	}
	slices.SortFunc(call.Entries, func(a, b fakesqs.Entry) int { return cmp.Compare(a.ID, b.ID) })
	return t.stage.callStore(ctx, call, func(except []string) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		return apply(except)
	})
}

func (t *table) Get(ctx context.Context, keys []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	asked := make([]ledger.Row, len(keys))
	for i, key := range keys {
		asked[i].Key = key
	}
	found := map[ledger.Key]ledger.Row{}
	err := t.do(ctx, "Get", "", asked, func([]string) error {
		for _, key := range keys {
			if row, ok := t.rows[key]; ok {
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
	return t.do(ctx, "Put", "", rows, func(except []string) error {
		for _, row := range rows {
			if !slices.Contains(except, entryID(row.Key)) {
				t.rows[row.Key] = row
			}
		}
		return nil
	})
}

func (t *table) List(ctx context.Context, partition string, limit int) (rows []ledger.Row, err error) {
	err = t.do(ctx, "List", partition, nil, func([]string) error {
		rows = t.where(func(key ledger.Key) bool { return key.Partition == partition })
		return nil
	})
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		rows = rows[:min(limit, len(rows))]
	}
	return rows, nil
}

func (t *table) Advance(ctx context.Context, row ledger.Row) error {
	return t.do(ctx, "Advance", row.Partition, []ledger.Row{row}, func(except []string) error {
		if old := t.rows[row.Key]; old.Serial > row.Serial || (old.Serial == row.Serial && old.Data != row.Data) {
			return ledger.ErrConflict
		}
		if len(except) == 0 {
			t.rows[row.Key] = row
		}
		return nil
	})
}

func (t *table) Release(ctx context.Context, key ledger.Key, serial int64) error {
	return t.do(ctx, "Release", key.Partition, []ledger.Row{{Key: key}}, func(except []string) error {
		if len(except) == 0 && t.rows[key].Serial == serial {
			delete(t.rows, key)
		}
		return nil
	})
}

func (t *table) where(keep func(ledger.Key) bool) (rows []ledger.Row) {
	for key, row := range t.rows {
		if keep(key) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b ledger.Row) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Sort, b.Sort))
	})
	return rows
}

// Rows returns the ledger rows whose partition key has the given text in it.
func (s *Stage) Rows(text string) []ledger.Row {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return s.table.where(func(key ledger.Key) bool { return strings.Contains(key.Partition, text) })
}
