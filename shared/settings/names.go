package settings

import "strings"

// The archive bucket's top-level prefixes.
const (
	LettersPrefix = "letters/"
	SpillsPrefix  = "spills/"
	ParkedPrefix  = "parked/"
	// SummariesPrefix holds the counts of the letters.
	SummariesPrefix = "summaries/"
)

// FailuresPrefix starts the key of each object that Lambda writes to the failure bucket.
const FailuresPrefix = "aws/lambda/"

// The names of two of Siding's own functions. They are used in place of a consumer's name.
// WatcherName cannot clash with a consumer's name, which never has an underscore.
const (
	ArchiverName = "archiver"
	WatcherName  = "kafka_watcher"
)

// The ledger table's attributes: two string keys and the TTL.
const (
	LedgerPartitionKey = "pk"
	LedgerSortKey      = "sk"
	LedgerTTL          = "expires"
)

// The ledger partitions that belong to no consumer. No consumer's partition starts with "#".
const (
	// LedgerNotices records which causes have been notified.
	LedgerNotices = "#notices"
	// LedgerErasures records who erased how many letters, and when.
	LedgerErasures = "#erasures"
	// LedgerErasing lists the messages that are still being erased.
	LedgerErasing = "#erasing"
)

const (
	retrySuffix = "-retry"
	timerSuffix = "-timer"
	dlqSuffix   = "-dlq"
	fifoSuffix  = ".fifo"
)

// StackName is the name of a stage's stack and the start of its resources' names.
func StackName(stage string) string { return "siding-" + stage }

// ResourceName is the name of a stage's function, table or topic.
func ResourceName(stage, name string) string { return StackName(stage) + "-" + name }

// SourceQueueName is the name of the queue that Siding creates for a consumer.
func SourceQueueName(stage, consumer string, fifo bool) string {
	return queueName(stage, consumer, fifo)
}

// PriorityQueueName is the name of a consumer's source queue for one priority. The default priority uses SourceQueueName.
func PriorityQueueName(stage, consumer, priority string) string {
	return queueName(stage, consumer+"-"+priority, false)
}

// TopicName is the name of one of a stage's SNS topics.
func TopicName(stage, topic string, fifo bool) string { return queueName(stage, topic, fifo) }

// RetryQueueName is the name of a consumer's retry queue.
func RetryQueueName(stage, consumer string, fifo bool) string {
	return queueName(stage, consumer+retrySuffix, fifo)
}

// DLQName is the name of a consumer's dead-letter queue.
func DLQName(stage, consumer string, fifo bool) string {
	return queueName(stage, consumer+dlqSuffix, fifo)
}

// TimerQueueName is the name of the queue that holds a consumer's messages during long delays.
func TimerQueueName(stage, consumer string) string {
	return queueName(stage, consumer+timerSuffix, false)
}

// ConsumerOfTimerQueue returns the consumer whose timer queue has the given ARN.
func ConsumerOfTimerQueue(stage, arn string) (consumer string, ok bool) {
	return consumerOf(stage, arn, timerSuffix)
}

// consumerOfDLQ returns the consumer whose DLQ has the given ARN.
func consumerOfDLQ(stage, arn string) (consumer string, ok bool) {
	return consumerOf(stage, arn, dlqSuffix)
}

func consumerOf(stage, arn, suffix string) (consumer string, ok bool) {
	name, inStage := strings.CutPrefix(QueueNameOf(arn), ResourceName(stage, ""))
	consumer, hasSuffix := strings.CutSuffix(strings.TrimSuffix(name, fifoSuffix), suffix)
	return consumer, inStage && hasSuffix && consumer != ""
}

// QueueNameOf returns the name in a queue's ARN.
func QueueNameOf(arn string) string { return arn[strings.LastIndexByte(arn, ':')+1:] }

// IsFIFO reports whether queue is a FIFO queue, given its name, ARN or URL.
func IsFIFO(queue string) bool { return strings.HasSuffix(queue, fifoSuffix) }

// LettersPrefixOf is where a consumer's letters are archived.
func LettersPrefixOf(consumer string) string { return LettersPrefix + "consumer=" + consumer + "/" }

// SpillsPrefixOf is where a consumer stores messages that are too big for SQS.
func SpillsPrefixOf(consumer string) string { return SpillsPrefix + consumer + "/" }

// ParkedPrefixOf is where a consumer with strict_order keeps the messages of its blocked keys.
func ParkedPrefixOf(consumer string) string { return ParkedPrefix + consumer + "/" }

// LedgerPrefixOf returns the partition key prefix of a consumer's ledger rows. IAM uses it to restrict a consumer to its own rows.
func LedgerPrefixOf(consumer string) string { return consumer + "#" }

func queueName(stage, name string, fifo bool) string {
	if fifo {
		name += fifoSuffix
	}
	return ResourceName(stage, name)
}
