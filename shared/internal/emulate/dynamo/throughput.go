package dynamo

import (
	"cmp"
	"maps"
	"math"
	"sync"
	"time"
)

// Limits are the units that one partition key may use in a second. A field that is
// zero has AWS's value: 1,000 write units and 3,000 read units.
type Limits struct{ WriteUnits, ReadUnits int }

const (
	writeUnitBytes = 1 << 10
	readUnitBytes  = 4 << 10
)

// Throughput tracks the capacity that each partition key of one table has used. A request is admitted if its key
// has any capacity left, even if the request needs more. That is because a read's cost is known only afterwards.
type Throughput struct {
	now func() time.Time

	mu            sync.Mutex
	writes, reads budget
	throttled     map[string]int
}

// budget is the read or write capacity of every partition key.
type budget struct {
	perSecond int
	// paidAt holds, for each key, the time at which its capacity will be full again.
	paidAt map[string]time.Time
	// pruneAt is the size of paidAt at which idle keys are next removed from it.
	pruneAt int
}

// NewThroughput returns a table's throughput, on the given clock.
func NewThroughput(l Limits, now func() time.Time) *Throughput {
	return &Throughput{
		now: now, throttled: map[string]int{},
		writes: budget{perSecond: cmp.Or(l.WriteUnits, 1000), paidAt: map[string]time.Time{}},
		reads:  budget{perSecond: cmp.Or(l.ReadUnits, 3000), paidAt: map[string]time.Time{}},
	}
}

// Write reports whether an item of this size may be written now, and if so charges for it.
func (t *Throughput) Write(partition string, size int) bool {
	return t.admit(&t.writes, partition, float64(units(size, writeUnitBytes)))
}

// Read reports whether a read may start now, and if so charges for its first 4 KB.
func (t *Throughput) Read(partition string, consistent bool) bool {
	return t.admit(&t.reads, partition, readCost(1, consistent))
}

// Returned charges for the part of a read beyond its first 4 KB. size is the number of bytes that the read returned.
func (t *Throughput) Returned(partition string, size int, consistent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads.charge(partition, readCost(units(size, readUnitBytes)-1, consistent), t.now())
}

// Throttled returns how many reads and writes were refused, by partition key.
func (t *Throughput) Throttled() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.throttled)
}

func (t *Throughput) admit(b *budget, partition string, cost float64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	if b.paidAt[partition].Sub(now) >= time.Second {
		t.throttled[partition]++
		return false
	}
	b.charge(partition, cost, now)
	return true
}

func (b *budget) charge(partition string, cost float64, now time.Time) {
	if len(b.paidAt) >= b.pruneAt {
		maps.DeleteFunc(b.paidAt, func(_ string, at time.Time) bool { return at.Before(now) })
		b.pruneAt = 2*len(b.paidAt) + 1024
	}
	from := b.paidAt[partition]
	if from.Before(now) {
		from = now
	}
	b.paidAt[partition] = from.Add(time.Duration(math.Ceil(cost * float64(time.Second) / float64(b.perSecond))))
}

// units rounds up, and is at least 1.
func units(size, unitBytes int) int { return max(1, (size+unitBytes-1)/unitBytes) }

func readCost(units int, consistent bool) float64 {
	if consistent {
		return float64(units)
	}
	return float64(units) / 2
}
