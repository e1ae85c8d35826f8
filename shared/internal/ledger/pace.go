package ledger

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
)

// pacedUnits limits the write units per second that an erase uses on one partition key. DynamoDB allows 1,000, and the rest is
// left for the stage's own writes.
const pacedUnits = 800

// pacer keeps a long series of writes under DynamoDB's limit for each partition key. The SDK's
// retries outlast a burst, but not minutes of throttling. The zero value is ready to use.
type pacer struct{ limiters sync.Map }

// wait returns when row may be written or deleted.
func (p *pacer) wait(ctx context.Context, row Row) error {
	const unitBytes, overhead, largestRow = 1 << 10, 64, 401
	limiter, _ := p.limiters.LoadOrStore(row.Partition, rate.NewLimiter(pacedUnits, largestRow))
	units := (len(row.Partition)+len(row.Sort)+len(row.Data)+overhead)/unitBytes + 1
	return limiter.(*rate.Limiter).WaitN(ctx, min(units, largestRow))
}
