package tracing

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// These attributes have no equivalent in OpenTelemetry's semantic conventions.
const (
	attemptKey = attribute.Key("siding.attempt")
	replayKey  = attribute.Key("siding.replay")
	outcomeKey = attribute.Key("siding.outcome")
)

const operation = "process"

// describeMessage returns the attributes that differ between the messages of a batch.
func describeMessage(m consumer.Message[consumer.Undecoded]) []attribute.KeyValue {
	attributes := []attribute.KeyValue{semconv.MessagingMessageID(m.ID), attemptKey.Int(m.Attempt), replayKey.Bool(m.IsReplay)}
	if m.Origin.Source == message.Kafka {
		record := m.Origin.Kafka
		attributes = append(attributes, semconv.MessagingDestinationPartitionID(strconv.Itoa(int(record.Partition))), semconv.KafkaOffset(int(record.Offset)))
	}
	return attributes
}

// describeSource returns the name of a run's span, and the span attributes that describe the source. The destination attribute
// is always where the producer sent the message, even on a retry or a replay.
func describeSource(m consumer.Message[consumer.Undecoded]) (name string, attributes []attribute.KeyValue) {
	attributes = []attribute.KeyValue{semconv.MessagingOperationName(operation), semconv.MessagingOperationTypeProcess}
	var destination string
	switch origin := m.Origin; origin.Source {
	case message.SQS:
		destination = settings.QueueNameOf(origin.ARN)
		attributes = append(attributes, semconv.MessagingSystemNameAWSSQS)
	case message.Kafka:
		destination = origin.Kafka.Topic
		attributes = append(attributes, semconv.MessagingSystemNameKafka)
	case message.RabbitMQ:
		destination = origin.RabbitMQ.Queue
		attributes = append(attributes, semconv.MessagingSystemNameRabbitMQ)
	case message.Kinesis, message.DynamoDB:
		_, destination, _ = strings.Cut(origin.ARN, "/")
		destination, _, _ = strings.Cut(destination, "/") // the stream's or the table's name
		attributes = append(attributes, semconv.MessagingSystemNameKey.String("aws."+string(origin.Source)))
	}
	if destination != "" {
		attributes = append(attributes, semconv.MessagingDestinationName(destination))
	}
	return strings.TrimSpace(operation + " " + destination), attributes
}
