package kafka

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/crashwatch"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for MSK and self-managed Kafka.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.Kafka }

// New implements source.Kind.
func (Kind) New(s settings.Consumer, deps source.Deps) engine.Source {
	if s.Kafka == nil {
		return nil
	}
	return &Source{Kafka: *s.Kafka, Deps: deps, Crashes: crashwatch.New(deps.Ledger, deps.Now)}
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) (messages []message.Message, err error) {
	records, err := ParseEvent(payload)
	for _, r := range records {
		if r.Damage != nil {
			return nil, fmt.Errorf("%w: record %s: %w", source.ErrDamaged, r.Message.ID, r.Damage)
		}
		messages = append(messages, r.Message)
	}
	return messages, err
}
