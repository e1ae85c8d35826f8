// Package source defines what Siding needs of a kind of event source. Each
// subpackage implements [Kind] for one, and package registry lists them.
package source

import (
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind is one kind of event source, such as SQS or Kafka.
type Kind interface {
	// Name is the Origin.Source of this kind's messages.
	Name() message.Source
	// New returns the source for one process of a consumer, or nil if that
	// consumer does not read this kind.
	New(settings.Consumer, Deps) engine.Source
	// Messages returns the messages in a Lambda event. It returns an error that
	// wraps ErrDamaged if the event is of this kind but a message cannot be decoded.
	Messages(payload []byte) ([]message.Message, error)
	// EventOf returns a Lambda event that delivers only m, as it first came.
	EventOf(m message.Message) ([]byte, error)
}

// ErrDamaged means that an event holds a message which cannot be decoded.
var ErrDamaged = errors.New("the event has a damaged message")

// Deps holds what a source uses to hand messages off and to record its state.
type Deps struct {
	Sender handoff.Sender
	Ledger ledger.Ledger
	Now    func() time.Time
}
