package memstack

import (
	"cmp"
	"context"
	"io"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Consumer is one consumer of a stage.
type Consumer struct {
	*Stage
	Settings settings.Consumer
	// Options are the options that the program would pass to consumer.Start. Set them before the first invocation.
	Options adapt.Options
	// Topic is set for a Kafka consumer, BrokerQueue for RabbitMQ, and Stream for Kinesis or DynamoDB.
	Topic       *Topic
	BrokerQueue *BrokerQueue
	Stream      *Stream

	plan    plan.Consumer
	handler engine.Handler
	// broker is nil if the consumer reads only SQS.
	broker broker
	// sandbox runs all of the consumer's invocations in a Drain.
	sandbox *Sandbox
}

// HandlerFor returns a consumer's handler. It is nil for a consumer whose Options have a batch handler.
type HandlerFor func(settings.Handling) engine.Handler

// New returns a stage that has only the consumer c. Log lines go to output.
func New(p *plan.Plan, c plan.Consumer, handlerFor HandlerFor, output io.Writer) (*Consumer, error) {
	return NewStage(p, Options{Output: output}).Add(c, handlerFor)
}

// Add creates the queues of the plan's consumer c.
func (s *Stage) Add(c plan.Consumer, handlerFor HandlerFor) (*Consumer, error) {
	r := &Consumer{Stage: s, Settings: s.Plan.ConsumerSettings(c, s.locations), plan: c}
	if handlerFor != nil {
		r.handler = handlerFor(c.Handling)
	}
	if c.Handling.Rate.IsSet() && s.options.Now == nil {
		r.Settings.Handling.Concurrency = 1 // a concurrent wait for the rate limit would move the clock during a run
	}
	for _, q := range r.Queues() {
		if err := s.SQS.CreateQueue(context.Background(), q.Name, q.Attributes(fakesqs.ARN(c.DLQ.Name))); err != nil {
			return nil, err
		}
	}
	for _, open := range brokers {
		r.broker = cmp.Or(r.broker, open(r))
	}
	r.sandbox = r.NewSandbox()
	s.consumers = append(s.consumers, r)
	return r, nil
}

// NewSandbox returns one more execution environment of the consumer's function.
func (r *Consumer) NewSandbox() *Sandbox {
	return &Sandbox{stage: r.Stage, function: r.plan.Function, Supervised: true, start: func(deps awsdeps.Deps) Program {
		return consumerProgram{process.Assemble(r.Settings, deps, func(ctx context.Context, call engine.Call) error {
			if !ProcessOf(ctx).Alive() {
				return ErrCrashed
			}
			return r.handler(ctx, call)
		}, whileAlive(r.Options))}
	}}
}

// whileAlive wraps o's batch handler, if there is one, so that it returns ErrCrashed once the calling process has ended.
func whileAlive(o adapt.Options) adapt.Options {
	if handlerFor := o.BatchHandler; handlerFor != nil {
		o.BatchHandler = func(handling settings.Handling) *engine.BatchHandler {
			h := handlerFor(handling)
			return &engine.BatchHandler{AllOrNothing: h.AllOrNothing, Handle: func(ctx context.Context, members []engine.Member) error {
				if !ProcessOf(ctx).Alive() {
					return ErrCrashed
				}
				return h.Handle(ctx, members)
			}}
		}
	}
	return o
}

// Invoke calls the consumer's function.
func (r *Consumer) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return r.sandbox.Invoke(ctx, payload)
}

// Crash kills the whole sandbox that Invoke uses. The sandbox's later AWS calls have no
// effect, no more handlers start in it, and its invocation never answers.
func (r *Consumer) Crash() { r.sandbox.Recycle() }

// RemoveSupervisor makes Invoke run the function as a single process.
func (r *Consumer) RemoveSupervisor() { r.sandbox.Supervised = false }

// Process returns the number of the process that Invoke uses, counting from 1.
func (r *Consumer) Process() int64 { return r.sandbox.process.Load().Number }

// Sender returns a sender for the consumer's envelopes and letters.
func (r *Consumer) Sender() handoff.Sender { return process.SenderOf(r.Settings, r.Deps) }
