package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"
)

// While a key has records in the retry queue it is held, and its later records
// are sent there too, to keep their order. Each such send raises the hold's
// ticket number and puts that ticket on its last envelope. The queue is FIFO, so
// when the envelope with the current ticket finishes, the key can be released.
//
// Offsets cannot serve as tickets. A redelivered batch is sent again with the
// same offsets, and the first copy would release the second copy's hold.

// Hold records that a key has messages in the retry queue. The last envelope sent for
// the key carries it.
type Hold struct {
	// Stream names a topic's partition.
	Stream string `json:"stream"`
	// Key is HoldKey of the record's key.
	Key    string `json:"key"`
	Ticket int64  `json:"ticket"`
}

// HoldKey hashes a record's key, which may be long, binary or personal data.
func HoldKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}

// fewHolds is about how many hold rows fit in one DynamoDB read unit.
const fewHolds = 25

// HeldKey is the row of a held key.
type HeldKey struct {
	Ticket int64 `json:"-"`
	// Offset is the last offset sent to the retry queue. It is stored only for debugging.
	Offset int64 `json:"offset"`
	// FirstTally and LastTally are the key's Tally when it was first held, and now.
	FirstTally int64 `json:"first_tally,omitempty"`
	LastTally  int64 `json:"last_tally,omitempty"`
}

type storedHold struct {
	versioned
	HeldKey
}

// Holds returns a stream's held keys, by HoldKey. If few keys are held it returns
// them all in one read. Otherwise it looks up only the given keys.
func (l Ledger) Holds(ctx context.Context, stream string, keys []string) (map[string]HeldKey, error) {
	partition := l.holdsPartition(stream)
	rows, err := l.Table.List(ctx, partition, fewHolds)
	if err == nil && len(rows) == fewHolds {
		wanted := map[Key]bool{}
		for _, key := range keys {
			wanted[Key{partition, HoldKey(key)}] = true
		}
		var found map[Key]Row
		found, err = l.Table.Get(ctx, slices.Collect(maps.Keys(wanted)))
		rows = slices.Collect(maps.Values(found))
	}
	if err != nil {
		return nil, err
	}
	return heldKeysOf(rows)
}

func heldKeysOf(rows []Row) (map[string]HeldKey, error) {
	held := make(map[string]HeldKey, len(rows))
	for _, row := range rows {
		stored, err := documentOf[storedHold](row)
		if err != nil {
			return nil, err
		}
		stored.Ticket = row.Serial
		held[row.Sort] = stored.HeldKey
	}
	return held, nil
}

// Raise creates a hold or raises its ticket. A hold never expires, because later
// records could then overtake those in the retry queue.
func (l Ledger) Raise(ctx context.Context, stream, key string, held HeldKey) error {
	row, err := rowWith(Key{l.holdsPartition(stream), key}, storedHold{current, held}, time.Time{})
	if err != nil {
		return err
	}
	row.Serial = held.Ticket
	return l.Table.Advance(ctx, row)
}

// Release frees a key, unless its hold has been raised since h.
func (l Ledger) Release(ctx context.Context, h Hold) error {
	return l.Table.Release(ctx, Key{l.holdsPartition(h.Stream), h.Key}, h.Ticket)
}

// HoldsInfix follows the consumer's prefix in the partition key of each hold.
const HoldsInfix = "holds#"

func (l Ledger) holdsPartition(stream string) string { return l.partition(HoldsInfix + stream) }
