package sim

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/strict"
	"github.com/siding-dlq/siding/shared/internal/test/asitem"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxDuration is how long a run may take to drain. Its longest wait is a few hours.
	maxDuration = 4 * 24 * time.Hour
	// batchesAtOnce is the concurrency of each mapping on a queue.
	batchesAtOnce        = 3
	longestStreamBackoff = time.Minute
)

// simulation holds the state of one simulation: the stage, its pollers and the history so far.
type simulation struct {
	*Scenario
	breakage Breakage
	consumer *memstack.Consumer
	history  *History
	mappings []*mapping
	// decoded has the archive's objects, by key.
	decoded map[string]decodedObject
	// calls counts the AWS calls.
	calls   map[callAt]int
	callsMu sync.Mutex
	// busy counts the goroutines that may yet change something.
	busy atomic.Int64
	wake chan struct{}
}

// mapping is an event source mapping.
type mapping struct {
	name string
	// look says how many messages the source holds, and if any can be delivered.
	look    func() (pending int, ready bool)
	step    func(context.Context)
	limit   int64
	running atomic.Int64
}

// Simulate runs a scenario to its end. It must be called in a synctest bubble.
func Simulate(ctx context.Context, s *Scenario, b Breakage) (*History, error) {
	p, err := plan.Parse("sim", "sim.yaml", []byte(s.StageFile()))
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, s.StageFile())
	}
	w := &simulation{Scenario: s, breakage: b, history: &History{Scenario: s, seen: map[Trait]bool{}, changed: map[string]time.Duration{}}, decoded: map[string]decodedObject{}, calls: map[callAt]int{}, wake: make(chan struct{}, 1)}
	for _, script := range s.Scripts {
		w.history.Traces = append(w.history.Traces, &Trace{Script: script})
	}
	stage := memstack.NewStage(p, memstack.Options{Output: &w.history.log, Seed: s.Seed, Now: time.Now, DiscardCalls: true})
	stage.Deps.SQS.API = stage.SQS.Direct()
	stage.Fault, stage.Deps.Rand = w.intercept, func() float64 { return w.diceFor("jitter").Float64() }
	stage.Deps.Table = wrapped(b.Table, stage.Deps.Table)
	for _, c := range p.Consumers {
		policy := c.Handling.Retry // the checkers go by what the stage file says
		if b.Plan != nil {
			b.Plan(&c)
		}
		handlerFor := w.handlerFor
		if c.Name == handlerName {
			handlerFor = w.noticeHandler
		}
		r, err := stage.Add(c, handlerFor)
		if err != nil {
			return nil, err
		}
		if c.Name == consumerName {
			w.consumer, w.history.Policy = r, policy
			if s.has(batches) {
				r.Options.BatchHandler = w.batchHandlerFor
			}
			if s.has(hook) {
				consumer.FlushTelemetry(w.flush)(&r.Options)
			}
		}
		w.connect(r)
	}
	if w.consumer.BrokerQueue != nil {
		w.consumer.BrokerQueue.Anonymous = s.has(anonymous)
	}

	w.after(0, w.produce)
	for _, at := range s.Replays {
		w.after(at, func() { w.replay(ctx) })
	}
	w.settle(ctx)
	// When the faults are over: one round for each bad replay, and one for the good.
	for range 2 {
		w.after(3*longBackoff, func() { w.replay(ctx) })
		w.settle(ctx)
	}
	// A blocked key gives up its letters one at a time, and Once may refuse a replay.
	for round := 0; round < 4*len(s.Scripts) && w.hasWork(ctx); round++ {
		w.after(2*patience, func() { w.replay(ctx) })
		w.settle(ctx)
	}
	return w.history, w.conclude(ctx)
}

func (w *simulation) connect(r *memstack.Consumer) {
	functions := map[string]*function{}
	for _, q := range r.Queues() {
		if w.has(spills) && r == w.consumer && (q.Role == plan.RoleRetry || q.Role == plan.RoleDLQ) {
			must(r.SQS.UpdateQueue(context.Background(), q.Name, map[string]string{"MaximumMessageSize": fmt.Sprint(queueBytes)}))
		}
		if functions[q.Reader] == nil {
			functions[q.Reader] = &function{isConsumer: r == w.consumer && q.Role != plan.RoleDLQ && q.Role != plan.RoleTimer, create: func() *memstack.Sandbox {
				sandbox := r.SandboxFor(q)
				sandbox.Supervised = sandbox.Supervised && !w.has(unsupervised)
				return sandbox
			}}
		}
		poller := r.QueuePoller(q, w.deliverTo(functions[q.Reader], q.Name, !q.FIFO))
		limit := batchesAtOnce
		if w.has(rateLimit) { // whose settings are derived from the mappings' own limits
			limit = min(limit, cmp.Or(q.Mapping.MaxConcurrency, limit))
		}
		w.mappings = append(w.mappings, &mapping{
			name: q.Name, limit: int64(limit),
			look: func() (int, bool) { return r.SQS.Contents(q.Name) },
			step: func(ctx context.Context) { _, _ = poller.Step(ctx) }, // what failed comes back
		})
	}
	c, _ := r.Plan.Consumer(r.Settings.Name)
	if c.Broker() == nil {
		return
	}
	deliver := w.deliverTo(functions[c.Function.Name], "stream", false)
	if r.Stream != nil {
		w.mappings = append(w.mappings, shardsMapping(r, deliver))
		return
	}
	poller, backoff := r.BrokerPoller(deliver), time.Duration(0)
	w.mappings = append(w.mappings, &mapping{
		name: "stream", limit: 1,
		look: func() (int, bool) { return r.Backlog(), r.Backlog() > 0 },
		step: func(ctx context.Context) {
			before := r.Backlog()
			if _, err := poller.Step(ctx); err == nil && r.Backlog() < before {
				backoff = 0
				return
			}
			backoff = min(2*backoff+100*time.Millisecond, longestStreamBackoff)
			time.Sleep(backoff)
			if w.occurs(badDeliveries, w.diceFor("rebalance")) {
				poller = r.BrokerPoller(deliver)
			}
		},
	})
}

func (w *simulation) produce() {
	for _, s := range w.Scripts {
		if wait := s.SentAt - elapsed(); wait > 0 {
			w.wakeUp()
			time.Sleep(wait)
		}
		id, err := "", error(nil)
		switch w.reshard(s); {
		case s.Urgent:
			id, err = w.consumer.Send(w.consumer.Settings.Queues.Levels["urgent"], s.Message)
		case w.has(dynamoDB):
			id, err = w.consumer.Publish(asitem.Holding(s.Message))
		default:
			id, err = w.consumer.Publish(s.Message)
		}
		must(err)
		w.history.accept(s, id)
	}
}

// after runs f in a goroutine that settle waits for.
func (w *simulation) after(d time.Duration, f func()) {
	w.busy.Add(1)
	go func() {
		defer w.wakeUp()
		defer w.busy.Add(-1)
		time.Sleep(d)
		f()
	}()
}

func (w *simulation) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// settle polls each source that has something to deliver, until all is quiet.
func (w *simulation) settle(ctx context.Context) {
	for {
		synctest.Wait()
		for _, m := range w.mappings {
			for _, ready := m.look(); ready && m.running.Load() < m.limit && elapsed() < maxDuration; _, ready = m.look() {
				m.running.Add(1)
				w.after(0, func() {
					defer m.running.Add(-1)
					m.step(ctx)
				})
				synctest.Wait()
			}
		}
		var due <-chan time.Time
		if next, pending := w.consumer.SQS.NextChange(); pending && elapsed() < maxDuration {
			due = time.After(time.Until(next))
		} else if w.busy.Load() == 0 && len(w.wake) == 0 {
			return
		}
		select {
		case <-due:
		case <-w.wake:
		}
	}
}

// conclude adds to the history what is left in each place.
func (w *simulation) conclude(ctx context.Context) error {
	h := w.history
	for _, m := range w.mappings {
		if pending, _ := m.look(); pending > 0 {
			h.Pending = append(h.Pending, fmt.Sprintf("%d in %s", pending, m.name))
		}
	}
	if locks := w.consumer.Rows(ledger.KeyLocksInfix); len(locks) > 0 {
		h.Pending = append(h.Pending, fmt.Sprintf("%d keys locked", len(locks)))
	}
	for _, b := range w.blocks(ctx) {
		h.Pending = append(h.Pending, fmt.Sprintf("%d parked on key %s, behind %q", b.Waiting(), b.Key, b.Letter))
	}
	if left := w.consumer.Bucket.Objects(settings.ParkedPrefix); len(left) > 0 && h.undisturbed() {
		h.Pending = append(h.Pending, fmt.Sprintf("%d objects of parked messages", len(left)))
	}
	latest, err := w.latestLetters(ctx)
	for _, l := range latest {
		status, _ := l.record.StatusOf(ledger.FailureOf(l.Letter), time.Now())
		if strict.IsRequest(l.Message) {
			if status != ledger.StatusResolved {
				h.Pending = append(h.Pending, "the letter of a request to release "+l.Message.Key)
			}
			continue
		}
		h.Statuses = append(h.Statuses, Status{h.traceOf(l.Letter).Name, l.ID, status})
	}
	h.conclude()
	return err
}
