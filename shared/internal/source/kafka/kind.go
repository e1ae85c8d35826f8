// Package kafka implements the stream source for MSK and self-managed Kafka.
package kafka

import (
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for MSK and self-managed Kafka.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.Kafka }

// New implements source.Kind.
func (k Kind) New(s settings.Consumer, deps source.Deps) engine.Source {
	if s.Kafka == nil {
		return nil
	}
	config := stream.Config{Parse: ParseEvent, Respond: responder(*s.Kafka).respond, Ordered: s.Kafka.Ordered, Position: k.Position}
	return stream.New("Kafka", config, deps)
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) ([]message.Message, error) {
	return stream.Messages(ParseEvent(payload))
}
