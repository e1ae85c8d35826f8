// Package registry lists the kinds of event source, and converts between
// messages and Lambda events of any kind.
package registry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/dynamodb"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/internal/source/kinesis"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/source/sqs"
	"github.com/siding-dlq/siding/shared/message"
)

// Kinds lists every kind of source. A consumer offers each event to its sources in this order. SQS comes last, because every
// consumer has an SQS source for its retries.
var Kinds = []source.Kind{kafka.Kind{}, rabbitmq.Kind{}, kinesis.Kind{}, dynamodb.Kind{}, sqs.Kind{}}

// KindOf returns the kind that has the given name.
func KindOf(name message.Source) (source.Kind, bool) {
	for _, kind := range Kinds {
		if kind.Name() == name {
			return kind, true
		}
	}
	return nil, false
}

// EventOf returns a Lambda event that contains only m, in the form that its source first delivered it.
func EventOf(m message.Message) ([]byte, error) {
	kind, ok := KindOf(m.Origin.Source)
	if !ok {
		return nil, fmt.Errorf("message %s is from the unknown source %q", m.ID, m.Origin.Source)
	}
	return kind.EventOf(m)
}

// Messages returns the messages in a Lambda event of any kind.
func Messages(payload []byte) ([]message.Message, error) {
	if m, isEnvelope, err := enclosed(payload); isEnvelope {
		return []message.Message{m}, err
	}
	var refusals []string
	for _, kind := range Kinds {
		messages, err := kind.Messages(payload)
		if err == nil || errors.Is(err, source.ErrDamaged) {
			return messages, err
		}
		refusals = append(refusals, fmt.Sprintf("%s (%v)", kind.Name(), err))
	}
	return nil, fmt.Errorf("not an event of %s", strings.Join(refusals, " or "))
}

// KindOfOrigin returns the kind that describes o. An unknown source is treated
// as SQS, so that a letter from a newer release can still be shown and replayed.
func KindOfOrigin(o message.Origin) source.Kind {
	if kind, ok := KindOf(o.Source); ok {
		return kind
	}
	return sqs.Kind{}
}
