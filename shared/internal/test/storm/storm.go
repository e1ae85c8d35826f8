// Package storm runs one consumer under heavy, steady traffic, and injects one fault. It uses
// a simulated clock and enforces AWS's limits. Package sim follows a few messages in detail.
// This package keeps only a few numbers for each message, so that it can follow many.
package storm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// These are AWS's limits: the messages in a queue, and the units per second for a DynamoDB partition key.
const (
	inFlightCap, lookAhead = 120_000, 120_000
	writeUnits, readUnits  = 1000, 3000
)

const (
	// callLatency is how long each AWS call takes.
	callLatency = 10 * time.Millisecond
	// fullScaleTick is how often messages arrive and idle pollers check for them. A run
	// multiplies it by Scale, so that batches are as full as they would be at the full rate.
	fullScaleTick = 20 * time.Millisecond
	// maxDrain is how long a run goes on after its last message was sent.
	maxDrain = 6 * time.Hour
)

// Scenario describes a run. Its times count from the start.
type Scenario struct {
	// Settings are the consumer's, as the entries of a YAML flow mapping.
	Settings string
	// Scale divides Messages, Keys, AWS's limits and each mapping's concurrency.
	Scale int
	// Messages arrive evenly over the Sending period, and rotate through Keys ordering keys. An
	// unordered consumer's messages have no key.
	Messages, Keys int
	Sending        time.Duration
	// Work is how long each run of the handler takes.
	Work time.Duration
	// Connections, if set, is how many runs can do their Work at once.
	Connections int
	// Batch makes the handler a batch handler, and AllOrNothing gives it that option.
	Batch, AllOrNothing bool
	// The handler returns a plain error during an outage that starts at FaultAt and lasts for Outage.
	FaultAt, Outage time.Duration
	// Fail, if set, chooses the error of each run outside the outage. It receives the message's
	// number and the run's start time.
	Fail func(n int, began time.Duration) error
	// OnceStep makes the handler start with a step that is wrapped in consumer.Once. Any error comes after that step.
	OnceStep bool
	// UnderOnce wraps the whole handler in consumer.Once.
	UnderOnce bool
	// Behind is how long the consumer stays off at the start.
	Behind time.Duration
	// Tick, if set, is how often messages arrive and idle pollers check for them.
	Tick time.Duration
	// Crash, if set, is called by the first run after FaultAt.
	Crash func(*memstack.Process)
	// Drain is how long the run may go on after the last message was sent. It has no effect unless it exceeds maxDrain.
	Drain time.Duration
	// LedgerDown makes every call to the ledger fail.
	LedgerDown bool
	// Breakage, if set, changes the consumer's plan, to show that a checker notices.
	Breakage func(*plan.Consumer)
}

// run holds the state of one run.
type run struct {
	start       time.Time
	consumer    *memstack.Consumer
	crash       sync.Once
	connections chan struct{}

	mu sync.Mutex
	Result
}

// Run runs a scenario to its end. It must be called in a synctest bubble.
func Run(ctx context.Context, s Scenario) (*Result, error) {
	p, err := plan.Parse("storm", "storm.yaml", []byte("consumers: {c: {handler: ./c, "+s.Settings+"}}"))
	if err != nil {
		return nil, err
	}
	if s.Breakage != nil {
		s.Breakage(&p.Consumers[0])
	}
	s.Messages, s.Keys = s.Messages/s.Scale, s.Keys/s.Scale
	r := &run{start: time.Now(), connections: make(chan struct{}, s.Connections)}
	r.Result = Result{Scenario: s, Ordered: p.Consumers[0].Retry.FIFO, InFlightCap: inFlightCap / s.Scale, Traces: make([]Trace, s.Messages)}
	stage := memstack.NewStage(p, memstack.Options{
		Output: io.Discard, Now: time.Now, Latency: callLatency, DiscardCalls: true,
		SQSLimits:      fakesqs.Limits{InFlight: r.InFlightCap, LookAhead: lookAhead / s.Scale},
		DynamoDBLimits: dynamo.Limits{WriteUnits: writeUnits / s.Scale, ReadUnits: readUnits / s.Scale},
	})
	stage.Fault, stage.Deps.SQS.API = r.Bill.addCall, stage.SQS.Direct()
	if s.LedgerDown {
		stage.Fault = func(call memstack.Call) fakesqs.Fault { return fakesqs.Fault{Fail: call.Service == memstack.Ledger} }
	}
	handler := consumer.Handler[int](r.handle)
	if s.UnderOnce {
		handler = consumer.Once(handler, consumer.OnceOptions[int]{})
	}
	if r.consumer, err = stage.Add(p.Consumers[0], adapt.Handler(handler)); err != nil {
		return nil, err
	}
	if s.Batch {
		if r.consumer.Options.BatchHandler, err = consumer.BatchHandler[int](r.handleBatch).ForEngine(adapt.Options{AllOrNothing: s.AllOrNothing}); err != nil {
			return nil, err
		}
	}
	mappings := r.mappings()
	if err := r.drive(ctx, mappings); err != nil {
		return nil, err
	}
	return &r.Result, r.conclude(mappings)
}

func (r *run) elapsed() time.Duration { return time.Since(r.start) }

// drive sends the traffic and polls the sources, until nothing is left or maxDrain has passed.
func (r *run) drive(ctx context.Context, mappings []*mapping) error {
	// memstack delays and reports only the calls that a simulated process makes, so give the pollers a process too.
	ctx, stop := context.WithCancel(memstack.NewProcess().Own(ctx))
	var pollers sync.WaitGroup
	defer pollers.Wait()
	defer stop()
	tick := cmp.Or(r.Tick, fullScaleTick*time.Duration(r.Scale))
	for sent, busy := 0, true; (sent < r.Messages || busy) && r.elapsed() < r.Sending+max(r.Drain, maxDrain); time.Sleep(tick) {
		for ; sent < r.Messages && r.Sending/time.Duration(r.Messages)*time.Duration(sent) <= r.elapsed(); sent++ {
			if err := r.send(sent); err != nil {
				return err
			}
		}
		busy = false
		for _, m := range mappings {
			busy = r.elapsed() < r.Behind || m.poll(ctx, &pollers, tick) || busy
		}
	}
	return nil
}

func (r *run) send(n int) error {
	m := message.Message{Body: strconv.Itoa(n)}
	if r.Ordered {
		m.Key = "k" + strconv.Itoa(n%r.Keys)
	}
	r.mu.Lock()
	r.Traces[n].Sent = r.elapsed()
	r.mu.Unlock()
	_, err := r.consumer.Publish(m)
	return err
}

var errDown = errors.New("the service answered 500")

var firstStep = consumer.Once(func(context.Context, consumer.Message[int]) error { return nil }, consumer.OnceOptions[int]{})

func (r *run) handle(ctx context.Context, m consumer.Message[int]) error {
	began, process := r.elapsed(), memstack.ProcessOf(ctx)
	if r.Crash != nil && began >= r.FaultAt {
		r.crash.Do(func() { r.Crash(process) })
	}
	if r.OnceStep {
		if err := firstStep(ctx, m); err != nil {
			return err
		}
	}
	r.work()
	r.mu.Lock()
	defer r.mu.Unlock()
	trace := &r.Traces[m.Body]
	r.Starts = append(r.Starts, began)
	if r.Runs++; trace.Began == 0 {
		trace.Began = began
	}
	err := r.errorOf(m.Body, began, process)
	if err == nil {
		r.finish(m.Body)
	}
	return err
}

func (r *run) work() {
	if r.Connections > 0 {
		r.connections <- struct{}{}
		defer func() { <-r.connections }()
	}
	time.Sleep(r.Work)
}

// errorOf returns the error for a run of message n that started at the given time.
func (r *run) errorOf(n int, began time.Duration, process *memstack.Process) error {
	if !process.Alive() || (r.FaultAt <= began && began < r.FaultAt+r.Outage) {
		return errDown
	}
	if r.Fail != nil {
		return r.Fail(n, began)
	}
	return nil
}

func (r *run) finish(n int) {
	if r.Successes++; r.Traces[n].Finished == 0 {
		r.Traces[n].Finished = r.elapsed()
	}
}

// conclude adds the letters, and what is left in each place, to the result.
func (r *run) conclude(mappings []*mapping) error {
	if locks := r.consumer.Rows(ledger.KeyLocksInfix); len(locks) > 0 {
		r.Pending = append(r.Pending, fmt.Sprintf("%d keys locked", len(locks)))
	}
	for _, m := range mappings {
		if pending, _ := m.look(); pending > 0 {
			r.Pending = append(r.Pending, fmt.Sprintf("%d in %s", pending, cmp.Or(m.queue, "the broker")))
		}
		r.PeakInFlight = max(r.PeakInFlight, r.consumer.SQS.PeakInFlight(m.queue))
	}
	for _, n := range r.consumer.Throttled() {
		r.Throttled += n
	}
	row, err := ledger.Ledger{Table: r.consumer.Deps.Table, Consumer: "c"}.Brake(context.Background())
	if err != nil {
		return err
	}
	r.Holding = func(at time.Duration) bool { return len(brake.Holding(row, r.start.Add(at))) > 0 }
	letters, err := r.consumer.Letters()
	if err != nil {
		return err
	}
	for _, l := range letters {
		n, err := strconv.Atoi(l.Message.Body)
		if err != nil {
			return err
		}
		r.Traces[n].IsLetter = true
		if r.Letters++; r.Traces[n].Finished == 0 {
			r.Traces[n].Finished = l.FailedAt.Sub(r.start)
		}
	}
	return nil
}
