package plan

import (
	"fmt"
	"strconv"
)

// QueueRole is what a queue is for.
type QueueRole string

// The roles of a consumer's queues.
const (
	RoleDLQ    QueueRole = "DLQ"
	RoleRetry  QueueRole = "Retry"
	RoleTimer  QueueRole = "Timer"
	RoleSource QueueRole = "Source"
	// RoleLevel is the source queue of a priority other than the default.
	RoleLevel QueueRole = "Level"
)

// ConsumerQueue is one of a consumer's queues, and how it is read.
type ConsumerQueue struct {
	Queue
	Role QueueRole
	// Priority is set for RoleLevel.
	Priority string
	// Mapping delivers the queue to the function named Reader. It is nil for a DLQ that is not archived.
	Mapping *Mapping
	Reader  string
	// Existing is nil when Siding creates the queue.
	Existing *ExistingQueue
}

// QueuesOf returns all of c's queues. The DLQ is first, and each of the others
// has a redrive policy to it.
func (p *Plan) QueuesOf(c Consumer) []ConsumerQueue {
	queues := []ConsumerQueue{
		{Queue: c.DLQ, Role: RoleDLQ, Mapping: c.ArchiveMapping, Reader: p.Archiver.Name},
		{Queue: c.Retry, Role: RoleRetry, Mapping: &c.RetryMapping, Reader: c.Function.Name},
	}
	if c.Timer != nil {
		queues = append(queues, ConsumerQueue{Queue: *c.Timer, Role: RoleTimer, Mapping: &c.TimerMapping, Reader: p.timerName()})
	}
	if c.SQS != nil {
		queues = append(queues, ConsumerQueue{
			Queue: c.SQS.Queue, Role: RoleSource, Mapping: new(c.SQS.Mapping), Reader: c.Function.Name, Existing: c.SQS.Existing,
		})
	}
	for _, level := range c.levels() {
		queues = append(queues, ConsumerQueue{Queue: level.Queue, Role: RoleLevel, Priority: level.Priority, Mapping: &level.Mapping, Reader: c.Function.Name})
	}
	return queues
}

// Functions returns the consumers' functions, then the archiver, then the timer, publish and watcher functions if the stage has
// them. It leaves out the cluster's topic maker, which runs only during a deploy.
func (p *Plan) Functions() []Function {
	functions := collect(p.Consumers, func(c Consumer) Function { return c.Function })
	for _, f := range p.sharedFunctions() {
		functions = append(functions, *f)
	}
	return functions
}

func (p *Plan) sharedFunctions() []*Function {
	functions := []*Function{&p.Archiver}
	if p.Timer != nil {
		functions = append(functions, p.Timer)
	}
	if p.Publish != nil {
		functions = append(functions, &p.Publish.Function)
	}
	if p.Watcher != nil {
		functions = append(functions, &p.Watcher.Function)
	}
	return functions
}

// Consumer returns the consumer of that name.
func (p *Plan) Consumer(name string) (Consumer, bool) {
	for _, c := range p.Consumers {
		if c.Name == name {
			return c, true
		}
	}
	return Consumer{}, false
}

// MaxMessageBytes is the MaximumMessageSize of every queue that Siding creates, and the most that SQS
// allows. It must be given, because CloudFormation resets an omitted one to 256 KiB on an update.
const MaxMessageBytes = 1 << 20

// Attributes returns q's settings as SQS's API takes them.
func (q Queue) Attributes(dlqARN string) map[string]string {
	attributes := map[string]string{
		"VisibilityTimeout":      strconv.Itoa(int(q.Visibility.Seconds())),
		"MessageRetentionPeriod": strconv.Itoa(int(q.Retention.Seconds())),
		"MaximumMessageSize":     strconv.Itoa(MaxMessageBytes),
	}
	if q.FIFO {
		attributes["FifoQueue"] = "true"
	}
	if q.MaxReceiveCount > 0 {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, dlqARN, q.MaxReceiveCount)
	}
	return attributes
}
