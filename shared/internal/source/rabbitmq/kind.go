// Package rabbitmq implements the stream source for Amazon MQ for RabbitMQ.
package rabbitmq

import (
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for Amazon MQ for RabbitMQ.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.RabbitMQ }

// New implements source.Kind.
func (Kind) New(s settings.Consumer, deps source.Deps) engine.Source {
	if s.RabbitMQ == nil {
		return nil
	}
	config := stream.Config{Parse: ParseEvent, Respond: respond, Number: numbering{deps, s.Stage.LetterDays}.number}
	if s.RabbitMQ.DeadLetters {
		config.Parse = parseDeadLetters
	}
	return stream.New("RabbitMQ", config, deps)
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) ([]message.Message, error) {
	return stream.Messages(ParseEvent(payload))
}
