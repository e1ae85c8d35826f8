package storm

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
)

// Lambda runs five batches of a queue at once, and five more for each second of backlog, up to
// the mapping's limit. The lowest limit that can be set is two.
const (
	initialBatches, moreBatchesASecond = 5, 5
	minBatches, maxBatches             = 2, 1250
)

// mapping is an event source mapping.
type mapping struct {
	// queue is empty for a broker.
	queue  string
	poller memstack.Poller
	// look returns how many messages the source holds, and whether any can be delivered now.
	look  func() (pending int, ready bool)
	limit int
	// full is the batch size if the mapping has a batching window and feeds a batch handler. Otherwise it
	// is zero. A poller that receives a smaller batch waits for the next tick, which simulates the window.
	full int
	// backlogFor is how long messages have been waiting for a poller.
	backlogFor time.Duration
	running    atomic.Int64
}

// mappings returns a mapping for each of the consumer's queues, and one for its broker, if
// it has one. The broker's mapping runs one batch at a time.
func (r *run) mappings() (all []*mapping) {
	c := r.consumer
	if c.Topic != nil || c.BrokerQueue != nil {
		all = append(all, &mapping{
			poller: c.BrokerPoller(r.function(c.NewSandbox)), limit: 1,
			look: func() (int, bool) { return c.Backlog(), c.Backlog() > 0 },
		})
	}
	for _, q := range c.Queues() {
		all = append(all, &mapping{
			queue: q.Name, limit: max(cmp.Or(q.Mapping.MaxConcurrency, maxBatches)/r.Scale, minBatches),
			poller: c.QueuePoller(q, r.function(func() *memstack.Sandbox { return c.SandboxFor(q) })),
			look:   func() (int, bool) { return c.SQS.Contents(q.Name) },
		})
		if r.Batch && q.Mapping.Window > 0 {
			all[len(all)-1].full = q.Mapping.BatchSize
		}
	}
	return all
}

// poll is called once a tick. It starts as many pollers as Lambda allows, and each poller
// runs until it finds no messages. It reports whether the source has any messages left.
func (m *mapping) poll(ctx context.Context, pollers *sync.WaitGroup, tick time.Duration) (busy bool) {
	pending, ready := m.look()
	if !ready {
		m.backlogFor = max(m.backlogFor-tick, 0)
		return pending > 0 || m.running.Load() > 0
	}
	allowed := min(initialBatches+moreBatchesASecond*int(m.backlogFor/time.Second), m.limit)
	if allowed < m.limit && m.running.Load() > 0 {
		m.backlogFor += tick
	}
	for range allowed - int(m.running.Load()) {
		m.running.Add(1)
		pollers.Go(func() {
			defer m.running.Add(-1)
			for _, ready := m.look(); ready && ctx.Err() == nil; _, ready = m.look() {
				if delivered, err := m.poller.Step(ctx); err != nil || delivered < max(m.full, 1) {
					return // what failed comes back
				}
			}
		})
	}
	return true
}

// function returns a Lambda function, which gives each invocation an idle sandbox or a new one.
// Each process lives for a minute.
func (r *run) function(create func() *memstack.Sandbox) memstack.Function {
	type aging struct {
		*memstack.Sandbox
		born time.Time
	}
	idle := make(chan aging, maxBatches)
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		var sandbox aging
		select {
		case sandbox = <-idle:
		default:
		}
		if time.Since(sandbox.born) > time.Minute {
			sandbox = aging{create(), time.Now()}
		}
		defer func() { idle <- sandbox }()
		r.Bill.Invocations.Add(1)
		time.Sleep(callLatency)
		began := time.Now()
		defer func() { r.Bill.Busy.Add(int64(time.Since(began))) }()
		return sandbox.Invoke(ctx, payload)
	}
}
