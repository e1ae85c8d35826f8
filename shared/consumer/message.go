package consumer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Message is what a handler is given. It is the handler's own copy: changing
// it changes nothing that is retried or archived.
type Message[T any] struct {
	// ID is the same on every retry and replay. Deduplicate on it.
	ID   string
	Body T
	// Raw is the exact bytes that Body was decoded from, which need not be text.
	Raw string
	// Tombstone is set for a Kafka record with a null value. Body is then T's
	// zero value.
	Tombstone bool
	// Key is the Kafka key or the SQS message group id, if there is one.
	Key        string
	Attributes message.Attributes
	// Attempt counts from 1. It does not rise after Unavailable.
	Attempt int
	// MayHaveRun is set if the handler may have run on this message before, even though
	// Attempt may be the same: a neighbour's crash can interrupt a run at any point.
	// False is no proof of a first run, as brokers can repeat a message without saying so.
	MayHaveRun bool
	// IsReplay is set when an operator sent the message again from the archive.
	IsReplay bool
	Origin   message.Origin
	// TraceHeader is the producer's X-Ray header, if there is one.
	TraceHeader string
	// DeadLetter is set in a dead-letter handler: it says which consumer gave
	// up on this message, and why. Body is then T's zero value if Raw does not decode.
	DeadLetter *message.DeadLetter

	logger func() *slog.Logger
}

// Logger returns a JSON logger whose lines name the consumer, the message, the
// attempt and the trace.
func (m Message[T]) Logger() *slog.Logger {
	if m.logger == nil { // built by hand, in a test
		return slog.Default()
	}
	return m.logger()
}

func init() {
	type adaptable interface {
		forEngine(settings.Handling) engine.Handler
	}
	adapt.Handler = func(h any) func(settings.Handling) engine.Handler { return h.(adaptable).forEngine }
}

// forEngine returns a handler that decodes each message and passes it to h.
func (h Handler[T]) forEngine(handling settings.Handling) engine.Handler {
	decode := decoderFor[T]()
	return func(ctx context.Context, call engine.Call) error {
		delivered := call.Message
		if handling.UnwrapSNS {
			delivered = payload.UnwrapSNS(delivered)
		}
		m := Message[T]{
			ID:          delivered.ID,
			Raw:         delivered.Body,
			Tombstone:   delivered.Tombstone,
			Key:         delivered.Key,
			Attributes:  slices.Clone(delivered.Attributes),
			Attempt:     call.Attempt,
			MayHaveRun:  call.MayHaveRun,
			IsReplay:    call.Replay > 0,
			Origin:      delivered.Origin,
			TraceHeader: delivered.TraceHeader,
			logger:      call.Logger,
		}
		if delivered.Origin.Source == message.RabbitMQ {
			m.ID = rabbitmq.SharedID(m.ID) // so that the handler can drop a producer's resend
		}
		if delivered.Origin.DeadLetter.Consumer != "" {
			m.DeadLetter = new(delivered.Origin.DeadLetter)
		}
		if m.Tombstone {
			return h(ctx, m)
		}
		var body T // not m's own, which would move all of m to the heap
		switch err := decode(m.Raw, &body); {
		case err == nil:
			m.Body = body
		case m.DeadLetter == nil: // a dead-letter handler must hear of a malformed message too
			return &engine.OutcomeError{Outcome: letter.OutcomeMalformed, Err: fmt.Errorf("decode the body as %T: %w", body, err)}
		}
		return h(ctx, m)
	}
}
