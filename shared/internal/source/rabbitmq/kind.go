package rabbitmq

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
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
	return &Source{RabbitMQ: *s.RabbitMQ, Deps: deps, Crashes: crashwatch.New(deps.Ledger, deps.Now), letterDays: s.Stage.LetterDays}
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) (messages []message.Message, err error) {
	records, err := ParseEvent(payload)
	for i, r := range records {
		if r.Damage != nil {
			return nil, fmt.Errorf("%w: message %d: %w", source.ErrDamaged, i+1, r.Damage)
		}
		messages = append(messages, r.Message)
	}
	return messages, err
}
