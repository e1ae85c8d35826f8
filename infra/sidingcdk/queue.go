package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
)

// newQueue creates a queue that redrives to dlq. To create the DLQ itself, pass nil.
func (s *Stage) newQueue(scope constructs.Construct, id string, q plan.ConsumerQueue, dlq awssqs.IQueue) awssqs.Queue {
	props := &awssqs.QueueProps{
		QueueName:           &q.Name,
		Fifo:                optional(q.FIFO),
		VisibilityTimeout:   seconds(q.Visibility),
		RetentionPeriod:     seconds(q.Retention),
		MaxMessageSizeBytes: new(float64(plan.MaxMessageBytes)),
		Encryption:          awssqs.QueueEncryption_SQS_MANAGED,
		EnforceSSL:          new(true),
		RemovalPolicy:       s.removal(),
	}
	if s.key != nil {
		props.Encryption, props.EncryptionMasterKey = awssqs.QueueEncryption_KMS, s.key
	}
	// High-throughput mode lifts FIFO's limit of 300 calls a second. But it also limits deduplication to each message group.
	// That would affect users' producers, so the mode is off for source queues.
	if q.FIFO && q.Role != plan.RoleSource {
		props.DeduplicationScope = awssqs.DeduplicationScope_MESSAGE_GROUP
		props.FifoThroughputLimit = awssqs.FifoThroughputLimit_PER_MESSAGE_GROUP_ID
	}
	if dlq != nil {
		props.DeadLetterQueue = &awssqs.DeadLetterQueue{Queue: dlq, MaxReceiveCount: new(float64(q.MaxReceiveCount))}
	}
	// A FIFO queue gets a different id, because switching to or from FIFO replaces the queue.
	// With the same id, the TLS-only policy would move to the new queue, and the retained old queue would accept plain HTTP.
	if q.FIFO {
		id += "Fifo"
	}
	queue := awssqs.NewQueue(scope, &id, props)
	cfn(queue.Node().FindChild(new("Policy"))).ApplyRemovalPolicy(s.removal(), nil)
	s.queues[q.Name] = queue
	return queue
}

// newQueueMapping creates the mapping from a queue to a function. The function's role must already be able to read the queue.
func newQueueMapping(scope constructs.Construct, id string, f awslambda.Function, queue awssqs.IQueue, m plan.Mapping) awslambda.EventSourceMapping {
	props := &awslambda.EventSourceMappingProps{
		Target:         f,
		EventSourceArn: queue.QueueArn(),
		BatchSize:      new(float64(m.BatchSize)),
		MaxConcurrency: optional(float64(m.MaxConcurrency)),
		// Without this, Lambda would delete the messages that the function reports as failed.
		ReportBatchItemFailures: new(true),
	}
	if m.Window > 0 {
		props.MaxBatchingWindow = seconds(m.Window)
	}
	mapping := awslambda.NewEventSourceMapping(scope, &id, props)
	// Lambda checks the role's policy when it creates the mapping.
	mapping.Node().AddDependency(f.Role())
	return mapping
}
