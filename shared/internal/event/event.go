// Package event turns messages of any source into Lambda events and back, for
// reproducing a failure outside the function.
package event

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
)

// Of returns an event that delivers m alone, as its source first did.
func Of(m message.Message) ([]byte, error) {
	switch m.Origin.Source {
	case message.SQS:
		return sqsio.EventOf(m)
	case message.Kafka:
		return kafka.EventOf(m)
	case message.RabbitMQ:
		return rabbitmq.EventOf(m)
	default:
		return nil, fmt.Errorf("message %s is from the unknown source %q", m.ID, m.Origin.Source)
	}
}

// Messages returns the messages in an event.
func Messages(payload []byte) (messages []message.Message, err error) {
	if m, isEnvelope, err := enclosed(payload); isEnvelope {
		return []message.Message{m}, err
	}
	sqsRecords, sqsErr := sqsio.ParseEvent(payload)
	for i := range sqsRecords {
		messages = append(messages, sqsRecords[i].Message())
	}
	kafkaRecords, kafkaErr := kafka.ParseEvent(payload)
	for _, r := range kafkaRecords {
		if r.Damage != nil {
			return nil, fmt.Errorf("record %s: %w", r.Message.ID, r.Damage)
		}
		messages = append(messages, r.Message)
	}
	rabbitRecords, rabbitErr := rabbitmq.ParseEvent(payload)
	for i, r := range rabbitRecords {
		if r.Damage != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, r.Damage)
		}
		messages = append(messages, r.Message)
	}
	if len(messages) == 0 {
		return nil, fmt.Errorf("not an event of SQS (%w), Kafka (%w) or RabbitMQ (%w)", sqsErr, kafkaErr, rabbitErr)
	}
	return messages, nil
}
