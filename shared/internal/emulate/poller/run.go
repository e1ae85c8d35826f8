package poller

import (
	"context"
	"sync"
	"time"
)

const (
	// startingBatches is how many batches Lambda runs at once before it scales.
	startingBatches = 5
	longPoll        = 20 * time.Second
	pauseAfterError = 250 * time.Millisecond
)

// Concurrency is the most batches that Run has in the function at once.
func (m Mapping) Concurrency() int {
	if m.MaxConcurrency == 0 {
		return startingBatches
	}
	return min(m.MaxConcurrency, startingBatches)
}

// Run polls until ctx ends, and returns once its invocations have.
func (p SQS) Run(ctx context.Context) {
	// One worker gathers at a time, so that a window fills one batch and not several.
	turn := make(chan struct{}, 1)
	var workers sync.WaitGroup
	for range p.Mapping.Concurrency() {
		workers.Go(func() {
			p.Switch.repeat(ctx, func(polling context.Context) {
				turn <- struct{}{}
				records, err := p.gather(polling, longPoll, p.Mapping.Window)
				report(polling, p.OnError, err)
				if err != nil && len(records) == 0 {
					sleep(polling, pauseAfterError)
				}
				<-turn
				if ctx.Err() == nil {
					report(ctx, p.OnError, p.deliver(ctx, records))
				}
			})
		})
	}
	workers.Wait()
}

func report(ctx context.Context, onError func(error), err error) {
	if err != nil && ctx.Err() == nil && onError != nil {
		onError(err)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
