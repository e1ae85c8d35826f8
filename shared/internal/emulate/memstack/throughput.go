package memstack

import (
	"context"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/settings"
)

// This file applies DynamoDB's limits to the table. The table replaces the ledger's DynamoDB client
// as well as the service, so it retries throttled calls with the same pauses as that client.

var ledgerSchema = dynamo.Schema{PartitionKey: settings.LedgerPartitionKey, SortKey: settings.LedgerSortKey}

// itemOf returns a row as the ledger stores it.
func itemOf(row ledger.Row) dynamo.Item {
	it := dynamo.Item{ledgerSchema.PartitionKey: {S: row.Partition}, ledgerSchema.SortKey: {S: row.Sort}, "data": {S: row.Data}}
	if row.Serial != 0 {
		it["serial"] = dynamo.Value{N: strconv.FormatInt(row.Serial, 10)}
	}
	if !row.Expires.IsZero() {
		it[settings.LedgerTTL] = dynamo.Value{N: strconv.FormatInt(row.Expires.Unix(), 10)}
	}
	return it
}

// admit checks the rows that a call names, and waits until there is throughput for each.
func (t *table) admit(ctx context.Context, rows []ledger.Row, allow func(ledger.Row) bool) error {
	for _, row := range rows {
		if err := ledgerSchema.Check(itemOf(row)); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := t.retry(ctx, func() bool { return allow(row) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) mayRead(row ledger.Row) bool { return t.throughput.Read(row.Partition, true) }

func (t *table) mayWrite(row ledger.Row) bool {
	return t.throughput.Write(row.Partition, itemOf(row).Size())
}

// returned charges for a read that returned the rows.
func (t *table) returned(partition string, rows ...ledger.Row) {
	size := 0
	for _, row := range rows {
		size += itemOf(row).Size()
	}
	t.throughput.Returned(partition, size, true)
}

func (t *table) retry(ctx context.Context, allowed func() bool) error {
	for pause := 25 * time.Millisecond; pause < 2*time.Second; pause *= 2 {
		if allowed() {
			return nil
		}
		if t.stage.options.Now == nil {
			t.stage.Advance(pause)
		} else if err := awsdeps.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return dynamo.ErrThrottled
}

// Throttled returns how many of the ledger's reads and writes were throttled, by partition
// key. A throttled call waits before it retries, and that wait moves the simulated clock.
func (s *Stage) Throttled() map[string]int { return s.table.throughput.Throttled() }
