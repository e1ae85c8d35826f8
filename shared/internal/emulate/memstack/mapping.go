package memstack

import (
	"context"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/lambdas/timer"
	"github.com/siding-dlq/siding/shared/plan"
)

// Poller emulates an event source mapping. Step delivers one batch.
type Poller interface {
	Step(ctx context.Context) (delivered int, err error)
}

// Function is what a poller calls.
type Function = poller.Function

// Queues returns the consumer's queues. Its DLQ has a mapping even where the
// plan turns archiving off, so that a test can read the letters.
func (r *Consumer) Queues() []plan.ConsumerQueue {
	queues := r.Plan.QueuesOf(r.plan)
	for i := range queues {
		if queues[i].Mapping == nil {
			queues[i].Mapping = &plan.Mapping{BatchSize: 10}
		}
	}
	return queues
}

// SandboxFor returns a new sandbox of the function that reads q.
func (r *Consumer) SandboxFor(q plan.ConsumerQueue) *Sandbox {
	switch q.Role {
	case plan.RoleDLQ:
		return r.archiverSandbox()
	case plan.RoleTimer:
		return &Sandbox{stage: r.Stage, function: *r.Plan.Timer, start: func(deps awsdeps.Deps) Program {
			return timer.New(r.Plan.TimerSettings(r.locations), deps)
		}}
	default:
		return r.NewSandbox()
	}
}

// QueuePoller feeds q to f.
func (r *Consumer) QueuePoller(q plan.ConsumerQueue, f Function) poller.SQS {
	return poller.SQS{
		Client: r.Deps.SQS.API, QueueURL: queueURLPrefix + q.Name, QueueARN: fakesqs.ARN(q.Name),
		Mapping: poller.Mapping{BatchSize: q.Mapping.BatchSize}, Invoke: f,
	}
}

// BrokerPoller returns a poller that feeds the consumer's broker to f, starting at
// the first unacknowledged message. The consumer must read a broker.
func (r *Consumer) BrokerPoller(f Function) Poller { return r.broker.newPoller(f) }

// SourcePoller feeds the source queue to the consumer.
func (r *Consumer) SourcePoller() poller.SQS { return r.pollerOf(plan.RoleSource) }

// RetryPoller feeds the retry queue to the consumer.
func (r *Consumer) RetryPoller() poller.SQS { return r.pollerOf(plan.RoleRetry) }

// DLQPoller feeds the DLQ to the archiver.
func (r *Consumer) DLQPoller() poller.SQS { return r.pollerOf(plan.RoleDLQ) }

func (r *Consumer) pollerOf(role plan.QueueRole) poller.SQS {
	for _, q := range r.Queues() {
		if q.Role == role {
			return r.sharedPoller(q)
		}
	}
	panic("consumer " + r.plan.Name + " has no queue with the role " + string(role))
}

// sharedPoller sends all of the consumer's own invocations to one sandbox.
func (r *Consumer) sharedPoller(q plan.ConsumerQueue) poller.SQS {
	if q.Reader == r.plan.Function.Name {
		return r.QueuePoller(q, r.Invoke)
	}
	return r.QueuePoller(q, r.SandboxFor(q).Invoke)
}

// pollers returns a poller for each mapping, in the order that a message passes through them.
func (r *Consumer) pollers() (all []Poller) {
	if r.broker != nil {
		all = append(all, r.BrokerPoller(r.Invoke))
	}
	for _, q := range slices.Backward(r.Queues()) {
		all = append(all, r.sharedPoller(q))
	}
	return all
}
