package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// While a key has records in the retry queue it is locked, and its later records
// are sent there too, to keep their order. Each such send raises the lock's
// ticket number and puts that ticket on its last envelope. The queue is FIFO, so
// when the envelope with the current ticket finishes, the key can be released.
//
// Stream positions cannot serve as tickets. A redelivered batch is sent again with the same positions, and the first copy would
// release the second copy's lock.

// KeyLock names a key's lock at one ticket. The last envelope sent for the key carries it.
type KeyLock struct {
	// Scope is where the key's records are in order, such as a topic's partition.
	Scope string `json:"stream"`
	// Key is HashKey of the record's key.
	Key    string `json:"key"`
	Ticket int64  `json:"ticket"`
}

// fewLocks is about how many lock rows fit in one DynamoDB read unit.
const fewLocks = 25

// LockedKey is the row of a locked key.
type LockedKey struct {
	Ticket int64 `json:"-"`
	// Position is the stream position of the last record sent to the retry queue. It is stored only for debugging.
	Position json.Number `json:"offset"`
	// FirstTally is the key's Tally when it was first locked, and LastTally is its latest Tally.
	FirstTally int64 `json:"first_tally,omitempty"`
	LastTally  int64 `json:"last_tally,omitempty"`
}

type storedLock struct {
	versioned
	LockedKey
}

// LockedKeys returns a few of a scope's locked keys, by HashKey, and whether there may be more.
func (l Ledger) LockedKeys(ctx context.Context, scope string) (_ map[string]LockedKey, more bool, _ error) {
	rows, err := l.Table.List(ctx, l.locksPartition(scope), fewLocks)
	locked, err := lockedKeysOf(seqOf(rows, err))
	return locked, len(rows) == fewLocks, err
}

// LockedAmong looks up the given keys, and returns the locked ones by HashKey. Each key costs a read unit.
func (l Ledger) LockedAmong(ctx context.Context, scope string, keys []string) (map[string]LockedKey, error) {
	partition, wanted := l.locksPartition(scope), map[Key]bool{}
	for _, key := range keys {
		wanted[Key{partition, HashKey(key)}] = true
	}
	found, err := l.Table.Get(ctx, slices.Collect(maps.Keys(wanted)))
	return lockedKeysOf(seqOf(slices.Collect(maps.Values(found)), err))
}

func lockedKeysOf(rows rowSeq) (map[string]LockedKey, error) {
	locked := map[string]LockedKey{}
	err := decodeEach(rows, func(row Row, stored storedLock) {
		stored.Ticket = row.Serial
		locked[row.Sort] = stored.LockedKey
	})
	if err != nil {
		return nil, err
	}
	return locked, nil
}

// Raise creates a key lock or raises its ticket. A lock never expires, because later
// records could then overtake those in the retry queue.
func (l Ledger) Raise(ctx context.Context, scope, key string, locked LockedKey) error {
	return l.advance(ctx, Key{l.locksPartition(scope), key}, storedLock{current, locked}, locked.Ticket, time.Time{})
}

// Release frees a key, unless its lock now has a higher ticket.
func (l Ledger) Release(ctx context.Context, lock KeyLock) error {
	return l.Table.Release(ctx, Key{l.locksPartition(lock.Scope), lock.Key}, lock.Ticket)
}

// KeyLocksInfix follows the consumer's prefix in the partition key of each key lock.
var KeyLocksInfix = settings.KeyLockRows.String()

func (l Ledger) locksPartition(scope string) string { return l.partition(settings.KeyLockRows, scope) }
