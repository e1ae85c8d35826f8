// Package dynamo enforces the limits of DynamoDB that emulators leave out: the lengths of keys, the
// size of an item, and the throughput of each partition key. The local stack applies them through a
// proxy in front of its DynamoDB emulator. Package memstack applies them to its in-memory table.
//
// Known gaps:
//   - A partition key can save up one second of throughput. DynamoDB may allow longer
//     bursts, and may split a busy key's rows over several partitions.
//   - A write costs the size of what was sent, even if it replaces or deletes a larger item.
//   - Scans, transactions and indexes are not limited.
package dynamo

import (
	"errors"
	"fmt"
)

const (
	maxPartitionKeyBytes = 2048
	maxSortKeyBytes      = 1024
	maxItemBytes         = 400 << 10
)

var (
	// ErrInvalid is DynamoDB's ValidationException.
	ErrInvalid = errors.New("one or more parameter values were invalid")
	// ErrThrottled is DynamoDB's ProvisionedThroughputExceededException.
	ErrThrottled = errors.New("the throughput of a partition key was exceeded")
)

// Schema names a table's key attributes. SortKey is empty if it has none.
type Schema struct{ PartitionKey, SortKey string }

// Item is an item or a key, in DynamoDB's JSON.
type Item map[string]Value

// Value is an attribute's value. One of its fields is set.
type Value struct {
	S, N   string
	B      []byte
	SS, NS []string
	BS     [][]byte
	L      []Value
	M      Item
	BOOL   *bool
	NULL   bool
}

// Size returns the bytes that DynamoDB counts for the item.
func (it Item) Size() (size int) {
	for name, v := range it {
		size += len(name) + v.size()
	}
	return size
}

func (v Value) size() int {
	size := len(v.S) + len(v.B) + numberSize(v.N)
	if v.BOOL != nil || v.NULL {
		size++
	}
	if v.L != nil || v.M != nil {
		size += 3 + len(v.L) + len(v.M) + v.M.Size()
	}
	for _, element := range v.L {
		size += element.size()
	}
	for _, s := range v.SS {
		size += len(s)
	}
	for _, n := range v.NS {
		size += numberSize(n)
	}
	for _, b := range v.BS {
		size += len(b)
	}
	return size
}

// numberSize is AWS's approximation: a byte for every two digits, and one more.
func numberSize(n string) int {
	if n == "" {
		return 0
	}
	return (len(n)+1)/2 + 1
}

// Check returns ErrInvalid if DynamoDB would refuse the item or key.
func (s Schema) Check(it Item) error {
	partition, sort := it[s.PartitionKey].size(), it[s.SortKey].size()
	switch {
	case partition == 0 || sort == 0 && s.SortKey != "":
		return fmt.Errorf("%w: a key attribute is missing or empty", ErrInvalid)
	case partition > maxPartitionKeyBytes:
		return fmt.Errorf("%w: size of hashkey has exceeded the maximum size limit of %d bytes", ErrInvalid, maxPartitionKeyBytes)
	case sort > maxSortKeyBytes:
		return fmt.Errorf("%w: aggregated size of all range keys has exceeded the size limit of %d bytes", ErrInvalid, maxSortKeyBytes)
	case it.Size() > maxItemBytes:
		return fmt.Errorf("%w: item size has exceeded the maximum allowed size", ErrInvalid)
	}
	return nil
}

// partitionOf returns the item's partition key as text.
func (s Schema) partitionOf(it Item) string {
	v := it[s.PartitionKey]
	return v.S + v.N + string(v.B)
}
