package poller

import (
	"context"
	"time"
)

const (
	// startingBatches is how many batches of a queue Lambda runs at once before it scales.
	startingBatches = 5
	// growthInterval gives Lambda's rate of scaling, 300 more batches a minute.
	growthInterval = time.Minute / 300
	// MaxProcesses limits each function's processes to a number that a laptop can run. Lambda
	// allows up to 1,250 for each mapping.
	MaxProcesses = 40
)

// Concurrency returns the most invocations that SQS.Run makes at once.
func (m Mapping) Concurrency() int {
	if m.MaxConcurrency == 0 {
		return MaxProcesses
	}
	return min(m.MaxConcurrency, MaxProcesses)
}

// scaler limits how many batches of a queue run at once. The limit grows only while it is fully used, so for a FIFO
// queue it stops growing at the number of groups. Only release may be called concurrently with another method.
type scaler struct {
	// free holds a token for each batch that may start.
	free  chan struct{}
	limit int
	// growsAt is the earliest time at which the limit may grow. It is zero until the limit is reached.
	growsAt time.Time
}

func newScaler(most int) *scaler {
	s := &scaler{free: make(chan struct{}, most), limit: min(most, startingBatches)}
	for range s.limit {
		s.release()
	}
	return s
}

// acquire waits until another batch may start. It returns false if ctx ends first.
func (s *scaler) acquire(ctx context.Context) bool {
	var grow <-chan time.Time
	if len(s.free) == 0 && s.limit < cap(s.free) {
		if s.growsAt.IsZero() {
			s.growsAt = time.Now().Add(growthInterval)
		}
		grow = time.After(time.Until(s.growsAt))
	}
	select {
	case <-s.free:
	case <-grow:
		s.limit, s.growsAt = s.limit+1, time.Now().Add(growthInterval)
	case <-ctx.Done():
		return false
	}
	return true
}

func (s *scaler) release() { s.free <- struct{}{} }

// shrink lowers the limit by the number of unused tokens, but not below startingBatches.
func (s *scaler) shrink() {
	for s.growsAt = (time.Time{}); s.limit > startingBatches && len(s.free) > 0; s.limit-- {
		<-s.free
	}
}
