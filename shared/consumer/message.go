package consumer

import (
	"log/slog"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/message"
)

// Message is what a handler receives. It is a copy, so changes to it do not affect what is retried or archived.
type Message[T any] struct {
	// ID is the same on every retry and replay. If a producer sends a message again, it usually gets a new ID. So to
	// deduplicate, use [Once] with a key from the body.
	ID   string
	Body T
	// Raw is the exact bytes that Body was decoded from, which need not be text.
	Raw string
	// Tombstone is set for a Kafka record with a null value. Body is then T's
	// zero value.
	Tombstone bool
	// Key is a record's key, a DynamoDB item's key or an SQS message group id. It may be empty.
	Key        string
	Attributes message.Attributes
	// Attempt counts from 1. It does not rise after Unavailable.
	Attempt int
	// MayHaveRun is set if the handler may have run on this message before. Attempt does not always show this, because another
	// message's crash can interrupt a run without spending an attempt. A false value does not prove that this is the first run,
	// because brokers can repeat a message without saying so.
	MayHaveRun bool
	// IsReplay is set when an operator sent the message again from the archive.
	IsReplay bool
	Origin   message.Origin
	// TraceHeader is the producer's X-Ray header, if there is one.
	TraceHeader string
	// DeadLetter is set in a dead-letter handler. It says which consumer gave up on this message, and why. Such a handler also
	// gets messages whose Raw does not decode, and Body is then T's zero value.
	DeadLetter *message.DeadLetter

	run runState
}

// runState links a message to the current run of its handler. It is zero in a message built by hand.
type runState struct {
	logger  func() *slog.Logger
	options *adapt.Options
	current interface{ Turn() engine.Turn }
	once    *onceSteps
	// route is the concatenation of the message types that routers have matched.
	route string
	// member is set only in a batch handler's call. In that case runState.current is nil.
	member *engine.Member
}

// Logger returns a JSON logger whose lines name the consumer, the message, the
// attempt and the trace.
func (m Message[T]) Logger() *slog.Logger {
	if m.run.logger == nil { // built by hand, in a test
		return slog.Default()
	}
	return m.run.logger()
}

// Undecoded is the body type of a message that is not decoded. Its bytes are in Raw.
type Undecoded struct{}

// as returns m with a body of another type.
func as[T, From any](m Message[From], body T) Message[T] {
	return Message[T]{
		ID: m.ID, Body: body, Raw: m.Raw, Tombstone: m.Tombstone, Key: m.Key, Attributes: m.Attributes,
		Attempt: m.Attempt, MayHaveRun: m.MayHaveRun, IsReplay: m.IsReplay, Origin: m.Origin,
		TraceHeader: m.TraceHeader, DeadLetter: m.DeadLetter, run: m.run,
	}
}
