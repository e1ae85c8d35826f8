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
	// Messages returns the messages in a Lambda event. If the event is of this kind but a message cannot be decoded, it returns
	// the messages together with an error that wraps ErrDamaged.
	Messages(payload []byte) ([]message.Message, error)
	// EventOf returns a Lambda event that delivers only m, as its source first delivered it.
	EventOf(m message.Message) ([]byte, error)
	// Describe returns what `siding show` and the console say about an origin.
	Describe(message.Origin) Description
	// Position returns the ordered stream that a message came from and its
	// decimal sequence number there. Both are empty if the source has none.
	Position(message.Origin) (stream, sequence string)
}

// Description is a message's origin, worded for an operator.
type Description struct {
	Sections []Section
	// EmptyKey is true if the message has a key of zero bytes, rather than no key.
	EmptyKey bool
}

// Section is a titled list of facts.
type Section struct {
	Title string
	Facts []Fact
}

// Fact is one labelled value. A fact with no Value, At or Remark is not shown.
type Fact struct {
	Name, Value string
	// At replaces Value for a time, which each front end formats in its own way.
	At time.Time
	// Remark is Siding's own note, shown apart from the message's text.
	Remark string
}

// ErrDamaged means that an event holds a message which cannot be decoded.
var ErrDamaged = errors.New("the event has a damaged message")

// Deps holds what a source uses to hand messages off and to record its state.
type Deps struct {
	Sender handoff.Sender
	Ledger ledger.Ledger
	Now    func() time.Time
}
