package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Consumer is one handler's function and queues.
type Consumer struct {
	// Construct holds all of the consumer's resources.
	Construct constructs.Construct
	Function  awslambda.Function
	// Source is the queue that the consumer reads, whether created or existing. It is nil if the source is not SQS.
	Source awssqs.IQueue
	// Levels maps each priority's name to its queue. The default priority uses Source instead.
	Levels map[string]awssqs.Queue
	Retry  awssqs.Queue
	DLQ    awssqs.Queue
	// Timer and Table are nil unless the stage file calls for them.
	Timer  awssqs.Queue
	Table  awsdynamodb.Table
	Alarms Alarms

	plan plan.Consumer
	// streamMapping is set for a consumer of Kinesis or DynamoDB.
	streamMapping awslambda.CfnEventSourceMapping
}

// newConsumer creates a consumer's queues and table, but not its function. The function may publish to any other consumer, so
// it is added only after every consumer has its queues.
func (s *Stage) newConsumer(scope constructs.Construct, p plan.Consumer) *Consumer {
	c := &Consumer{Construct: constructs.NewConstruct(scope, &p.Name), Levels: map[string]awssqs.Queue{}, plan: p}
	for _, q := range s.plan.QueuesOf(p) {
		if q.Existing != nil {
			c.Source = awssqs.Queue_FromQueueAttributes(c.Construct, new("ExistingSource"), &awssqs.QueueAttributes{
				QueueArn: &q.Existing.ARN,
				KeyArn:   optional(q.Existing.KMSKeyARN),
			})
			s.queues[q.Name] = c.Source
			continue
		}
		switch queue := s.newQueue(c.Construct, queueID(q), q, c.DLQ); q.Role {
		case plan.RoleDLQ:
			c.DLQ = queue
		case plan.RoleRetry:
			c.Retry = queue
		case plan.RoleTimer:
			c.Timer = queue
		case plan.RoleLevel:
			c.Levels[q.Priority] = queue
		case plan.RoleSource:
			c.Source = queue
			output(c.Construct, "QueueURL", "Where to send messages for "+p.Name, *queue.QueueUrl())
		}
	}
	if p.Table != nil {
		c.Table = s.newTable(c.Construct, "Table", *p.Table)
	}
	return c
}

// queueID returns a queue's construct id. It must never change, as it is part of the logical id.
func queueID(q plan.ConsumerQueue) string { return string(q.Role) + q.Priority }

// addConsumerFunction creates c's function, event source mappings, alarms and manifest entry.
func (s *Stage) addConsumerFunction(c *Consumer) {
	p := c.plan
	c.Function = s.newFunction(c.Construct, p.Function, s.consumerStatements(c)...)
	// Update the archiver first, because an older archiver may not be able to read the formats that this function writes.
	cfn(c.Function).Node().AddDependency(cfn(s.Archiver))
	for _, q := range s.plan.QueuesOf(p) {
		if q.Mapping == nil {
			continue
		}
		mapping := newQueueMapping(c.Construct, queueID(q)+"Mapping", s.functions[q.Reader], s.queues[q.Name], *q.Mapping)
		if q.Existing != nil {
			s.prepareExistingQueue(c, q, mapping)
		}
	}
	s.sourceOf(p.Broker()).connect(c)
	c.Alarms = s.newAlarms(c.Construct, p.Function.Name, s.consumerAlarms(c))
	s.addManifest(c.Construct, settings.ConsumerParameter(s.plan.Stage, p.Name))
}
