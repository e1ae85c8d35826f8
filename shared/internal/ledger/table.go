// Package ledger owns Siding's state in DynamoDB: the attempts of redelivered
// messages, crash markers, key locks and each letter's status.
// It stores no message bodies.
package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Key identifies a row.
type Key struct{ Partition, Sort string }

// Row is a key and a JSON document.
type Row struct {
	Key
	Data string
	// Serial is a version number, for conditional writes to a row that has several writers.
	Serial int64
	// Expires is when the table may delete the row. Zero means never.
	Expires time.Time
}

// ErrConflict means that someone else wrote the row first.
var ErrConflict = errors.New("the ledger row was changed meanwhile")

// Table stores rows. Reads are consistent, keys in one call are distinct, and
// a write that returns an error may still have happened.
type Table interface {
	// Get leaves out the keys that have no row.
	Get(ctx context.Context, keys []Key) (map[Key]Row, error)
	// List returns a partition's rows in order of sort key. It returns at most limit rows, or all if limit is 0.
	List(ctx context.Context, partition string, limit int) ([]Row, error)
	// Put replaces whole rows.
	Put(ctx context.Context, rows []Row) error
	// Advance writes a row if its Serial is higher than the stored row's, and otherwise
	// returns ErrConflict. Repeating an identical write succeeds.
	Advance(ctx context.Context, row Row) error
	// Increase raises the stored row's Serial by the given amount, and returns the Serial from before the addition. If the stored
	// row is missing, or its Serial is below row.Serial, it is first replaced with row. Otherwise, if the stored Serial is above
	// limit, the error is ErrConflict.
	Increase(ctx context.Context, row Row, by, limit int64) (int64, error)
	// Release deletes a row if it has this serial, and otherwise does nothing.
	Release(ctx context.Context, key Key, serial int64) error
}

// Ledger is one consumer's part of the table.
type Ledger struct {
	Table    Table
	Consumer string
}

// partition returns a partition key. It starts with the consumer's prefix, because IAM limits each consumer to keys with its
// prefix. The name follows the kind, and is empty for a kind that has only one partition.
func (l Ledger) partition(kind settings.RowKind, name string) string {
	return fit(settings.LedgerPrefixOf(l.Consumer)+kind.String()+name, maxPartitionBytes)
}
