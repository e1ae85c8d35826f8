package sqs

import (
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for SQS.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.SQS }

// New implements source.Kind. Every consumer reads SQS, because every consumer has a retry queue.
func (Kind) New(_ settings.Consumer, deps source.Deps) engine.Source { return &Source{deps} }

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) (messages []message.Message, err error) {
	records, err := sqsio.ParseEvent(payload)
	for i := range records {
		messages = append(messages, records[i].Message())
	}
	return messages, err
}
