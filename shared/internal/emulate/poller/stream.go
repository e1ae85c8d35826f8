package poller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Shards is a Kinesis or DynamoDB stream as a poller reads it.
type Shards interface {
	// List returns every shard, with parents before their children.
	List(context.Context) ([]Shard, error)
	// Read returns up to limit of a shard's records that follow the sequence number after. If after is
	// empty, it reads from the shard's start. ended is true if the shard is closed and has no more records.
	Read(ctx context.Context, shard, after string, limit int) (_ []StreamRecord, ended bool, _ error)
}

// Shard is one shard of a stream. Parents are the IDs of the shards that it replaced.
type Shard struct {
	ID      string
	Parents []string
}

// StreamConcurrency is how many shards Stream.Run reads at once.
const StreamConcurrency = 4

const idlePause = 100 * time.Millisecond

// Stream feeds a Kinesis or DynamoDB stream to one function. It runs at most one batch of each
// shard at a time, and reads a shard only after the shard's parents have ended. If an invocation
// fails, it splits the batch in half. If the response lists failed records, it resends everything
// from the earliest of them. It gives up on a record only if the record is too old or too large.
type Stream struct {
	settings.Stream
	Shards Shards
	// Checkpoints belong to the mapping, so they outlast a poller.
	Checkpoints *Checkpoints
	// Start is the time of the first record to deliver, or zero for the oldest.
	Start   time.Time
	Mapping Mapping
	Now     func() time.Time
	// UUID and FunctionARN identify the mapping and its function. Destination stores an object in the failure bucket.
	UUID, FunctionARN string
	Destination       func(ctx context.Context, key string, object []byte) error
	// Invoke, OnError and Switch are as for SQS.
	Invoke  Function
	OnError func(error)
	Switch  *Switch
}

// Checkpoints holds how far a mapping has read each shard. The zero value has read nothing.
type Checkpoints struct {
	mu      sync.Mutex
	cursors map[string]cursor
	// turn is the shard to look at first, so that a stuck one does not starve the others.
	turn int
}

type cursor struct {
	// after is the sequence number of the last finished record.
	after string
	// retries holds the sizes of the unfinished parts of a failed batch. invocations counts the
	// tries since a record was last finished.
	retries     []int
	invocations int
	busy, ended bool
}

// After returns the sequence number of the last finished record of a shard, or "".
func (c *Checkpoints) After(shard string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cursors[shard].after
}

// claim returns the cursor of a shard that may be read now. The caller must then release it.
func (c *Checkpoints) claim(s Shard) (at cursor, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at = c.cursors[s.ID]; at.busy || at.ended || slices.ContainsFunc(s.Parents, func(parent string) bool { return !c.cursors[parent].ended }) {
		return at, false
	}
	if c.cursors == nil {
		c.cursors = map[string]cursor{}
	}
	c.cursors[s.ID] = cursor{after: at.after, busy: true}
	return at, true
}

func (c *Checkpoints) release(shard string, at cursor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cursors[shard] = at
}

// inTurn returns the order in which to try the shards. It starts one shard later on each call,
// and then lists every shard again, because reading a parent to its end makes the children ready.
func (c *Checkpoints) inTurn(shards []Shard) []Shard {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turn++
	return slices.Concat(shards[c.turn%max(len(shards), 1):], shards)
}

// Step delivers one batch from any shard, without waiting. It returns the size of the batch,
// even with an error. It may be called concurrently.
func (p *Stream) Step(ctx context.Context) (delivered int, err error) { return p.step(ctx, 0) }

// Run polls until ctx ends. It returns after the current invocations have ended.
func (p *Stream) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range StreamConcurrency {
		workers.Go(func() {
			var backoff time.Duration
			p.Switch.repeat(ctx, func(polling context.Context) {
				delivered, err := p.step(ctx, p.Mapping.Window)
				if backoff = nextBackoff(backoff); err == nil && delivered > 0 {
					backoff = 0
				} else if err == nil {
					backoff = idlePause
				}
				if !errors.Is(err, errReported) {
					report(ctx, p.OnError, err)
				}
				sleep(polling, backoff)
			})
		})
	}
	workers.Wait()
}

// errReported means that the function's response listed some records as failed.
var errReported = fmt.Errorf("%w: it reported a record as failed", ErrInvoke)

func (p *Stream) step(ctx context.Context, window time.Duration) (delivered int, err error) {
	shards, err := p.Shards.List(ctx)
	if err != nil {
		return 0, fmt.Errorf("list the shards of %s: %w", p.ARN, err)
	}
	for _, shard := range p.Checkpoints.inTurn(shards) {
		if at, ok := p.Checkpoints.claim(shard); ok {
			delivered, err = p.poll(ctx, shard.ID, &at, window)
			if p.Checkpoints.release(shard.ID, at); delivered > 0 || err != nil {
				break
			}
		}
	}
	return delivered, err
}

// poll delivers a shard's next batch, unless it has none or the window is still open.
func (p *Stream) poll(ctx context.Context, shard string, at *cursor, window time.Duration) (int, error) {
	size := cmp.Or(p.Mapping.BatchSize, defaultBrokerBatch)
	if len(at.retries) > 0 {
		size = at.retries[0]
	}
	batch, ended, err := p.Shards.Read(ctx, shard, at.after, size)
	if at.ended = ended && err == nil; err != nil {
		return 0, fmt.Errorf("read %s of %s: %w", shard, p.ARN, err)
	}
	if len(batch) == 0 || (len(batch) < size && p.Now().Sub(batch[0].Arrived) < window) {
		return 0, nil
	}
	if n := countBefore(batch, p.Start); n > 0 {
		at.finish(batch[:n])
		return n, nil
	}
	if n := countBefore(batch, p.Now().Add(-p.MaxAge)); n > 0 {
		return n, p.giveUp(ctx, shard, at, batch[:n], "RecordAgeExceeded")
	}
	event, n := p.event(shard, batch, MaxEventBytes)
	if n == 0 {
		return 1, errors.Join(fmt.Errorf("record %s of %s: %w", batch[0].Sequence, shard, ErrTooLarge), p.giveUp(ctx, shard, at, batch[:1], "MaximumPayloadSizeExceeded"))
	}
	return n, p.deliver(ctx, at, batch[:n], event)
}

func countBefore(batch []StreamRecord, t time.Time) (n int) {
	for n < len(batch) && batch[n].Arrived.Before(t) {
		n++
	}
	return n
}

func (p *Stream) deliver(ctx context.Context, at *cursor, batch []StreamRecord, event []byte) error {
	if at.invocations++; len(at.retries) == 0 {
		at.retries = []int{len(batch)}
	}
	var failed []StreamRecord
	response, err := p.Invoke(ctx, event)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrInvoke, err)
	} else {
		_, failed, err = splitBatch(batch, response, func(r StreamRecord) string { return r.Sequence }, parseText)
	}
	switch half := len(batch) / 2; {
	case err != nil && half > 0:
		at.retries = slices.Concat([]int{half, at.retries[0] - half}, at.retries[1:])
	case err != nil:
	case len(failed) > 0:
		at.finish(batch[:slices.IndexFunc(batch, func(r StreamRecord) bool { return r.Sequence == failed[0].Sequence })])
		return errReported
	default:
		at.finish(batch)
	}
	return err
}

// finish moves the checkpoint past records, which must be a prefix of the current batch.
func (at *cursor) finish(records []StreamRecord) {
	if len(records) == 0 {
		return
	}
	at.after, at.invocations = records[len(records)-1].Sequence, 0
	if len(at.retries) > 0 {
		if at.retries[0] -= len(records); at.retries[0] == 0 {
			at.retries = at.retries[1:]
		}
	}
}

// giveUp writes records to the destination. If that fails they are dropped, as Lambda drops them.
func (p *Stream) giveUp(ctx context.Context, shard string, at *cursor, records []StreamRecord, condition string) error {
	key, object := p.failureObject(shard, records, condition, at.invocations)
	at.finish(records)
	if err := p.Destination(ctx, key, object); err != nil {
		return fmt.Errorf("%d records of %s were dropped, as the destination did not take them: %w", len(records), shard, err)
	}
	return nil
}
