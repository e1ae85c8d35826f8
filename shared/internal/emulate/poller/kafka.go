package poller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Log is a topic as one consumer group reads it.
type Log interface {
	// Fetch returns records that it has not returned before, in order within each partition. It
	// starts at the group's committed offsets, or at the start position if the group has no
	// offsets. If no records are ready, it blocks for at most wait.
	Fetch(ctx context.Context, wait time.Duration) ([]Record, error)
	// Commit stores the offset that the group should read next, for each partition in the map.
	Commit(ctx context.Context, next map[int32]int64) error
}

// Kafka feeds one topic to one function, a batch at a time. It retries without
// limit. To emulate a restart, make a new Kafka on a newly opened Log.
//
// Where AWS does not say what happens, it does what is hardest for a consumer. A batch mixes
// all the partitions that have records. A failed batch may come back with more records.
// Records that the function reports as failed are redelivered only after the next batch.
type Kafka struct {
	Log   Log
	Topic string
	// ClusterARN, if set, makes the events look like MSK events. Otherwise they look like self-managed Kafka events.
	ClusterARN       string
	BootstrapServers string
	Mapping          Mapping
	// Provisioned makes the poller read partial responses. Otherwise any response is a success.
	Provisioned bool
	// Destination, if set, stores a record that is too large for an event, like
	// Stream.Destination. It requires FunctionARN and Now.
	Destination func(ctx context.Context, key string, object []byte) error
	FunctionARN string
	Now         func() time.Time
	// Invoke, OnError and Switch are as for SQS.
	Invoke  Function
	OnError func(error)
	Switch  *Switch

	// waiting holds the records that are fetched and not yet finished, in order of delivery.
	waiting []Record
	// listed holds the records that the last response listed as failed.
	listed []Record
	// fetched holds the next offset to fetch, and committed holds the committed offset. Both are keyed by partition.
	fetched, committed map[int32]int64
}

// Step delivers one batch of the records that can be read without waiting, and commits the
// finished records. It returns the size of the batch, even with an error.
func (p *Kafka) Step(ctx context.Context) (delivered int, err error) {
	if err := p.fetch(ctx, 0); err != nil {
		return 0, err
	}
	return p.deliver(ctx)
}

// Run polls until ctx ends. It returns after the current invocation has ended.
func (p *Kafka) Run(ctx context.Context) {
	var backoff time.Duration
	p.Switch.repeat(ctx, func(polling context.Context) {
		sleep(polling, backoff)
		err := p.gather(polling, backoff > 0)
		if polling.Err() != nil {
			return
		}
		if err == nil {
			_, err = p.deliver(ctx)
		}
		report(ctx, p.OnError, err)
		if backoff = nextBackoff(backoff); err == nil && len(p.listed) == 0 {
			backoff = 0
		}
	})
}

func (p *Kafka) batchSize() int { return cmp.Or(p.Mapping.BatchSize, defaultBrokerBatch) }

// gather waits for a first record and then for the batch to fill. When retrying, it does not wait.
func (p *Kafka) gather(ctx context.Context, retrying bool) (err error) {
	if retrying {
		return p.fetch(ctx, 0)
	}
	for len(p.waiting) == 0 && err == nil && ctx.Err() == nil {
		err = p.fetch(ctx, longPoll)
	}
	deadline := time.Now().Add(cmp.Or(p.Mapping.Window, defaultBrokerWindow))
	for len(p.waiting) < p.batchSize() && time.Now().Before(deadline) && err == nil && ctx.Err() == nil {
		err = p.fetch(ctx, time.Until(deadline))
	}
	return err
}

// fetch reads more records, unless a whole batch is waiting, and interleaves the partitions.
func (p *Kafka) fetch(ctx context.Context, wait time.Duration) error {
	if len(p.waiting) >= p.batchSize() {
		return nil
	}
	if p.fetched == nil {
		p.fetched, p.committed = map[int32]int64{}, map[int32]int64{}
	}
	records, err := p.Log.Fetch(ctx, wait)
	var rounds [][]Record
	depth := map[int32]int{}
	for _, r := range records {
		if _, seen := p.fetched[r.Partition]; !seen {
			p.committed[r.Partition] = r.Offset
		}
		if depth[r.Partition] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[depth[r.Partition]] = append(rounds[depth[r.Partition]], r)
		depth[r.Partition]++
		p.fetched[r.Partition] = r.Offset + 1
	}
	p.waiting = append(p.waiting, slices.Concat(rounds...)...)
	if err != nil {
		return fmt.Errorf("poll %s: %w", p.Topic, err)
	}
	return nil
}

func (p *Kafka) deliver(ctx context.Context) (int, error) {
	if len(p.waiting) == 0 {
		p.waiting, p.listed = p.listed, nil
	}
	if len(p.waiting) == 0 {
		return 0, p.commit(ctx) // the previous commit may have failed
	}
	event, n := p.event(p.waiting[:min(len(p.waiting), p.batchSize())], MaxEventBytes)
	if n == 0 {
		r := p.waiting[0]
		p.waiting = p.waiting[1:]
		err := fmt.Errorf("offset %d of %s: %w", r.Offset, p.stream(r), ErrTooLarge)
		if p.Destination != nil {
			key, object := p.failureObject(r)
			err = p.Destination(ctx, key, object)
		}
		return 0, errors.Join(err, p.commit(ctx))
	}
	response, err := p.Invoke(ctx, event)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrInvoke, err)
	}
	var failed []Record
	if p.Provisioned {
		if _, failed, err = splitBatch(p.waiting[:n], response, p.position, parsePosition); err != nil {
			return n, err
		}
	}
	if p.waiting = p.waiting[n:]; len(p.listed) > 0 {
		p.waiting = slices.Concat(p.listed, p.waiting)
	}
	p.listed = failed
	return n, p.commit(ctx)
}

// commit advances each partition's offset to its first unfinished record.
func (p *Kafka) commit(ctx context.Context) error {
	next := maps.Clone(p.fetched)
	for _, unfinished := range [][]Record{p.waiting, p.listed} {
		for _, r := range unfinished {
			next[r.Partition] = min(next[r.Partition], r.Offset)
		}
	}
	maps.DeleteFunc(next, func(partition int32, offset int64) bool { return offset == p.committed[partition] })
	if len(next) == 0 {
		return nil
	}
	if err := p.Log.Commit(ctx, next); err != nil {
		return fmt.Errorf("commit to %s: %w", p.Topic, err)
	}
	maps.Copy(p.committed, next)
	return nil
}
