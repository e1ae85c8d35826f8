package consumer

import (
	"context"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// In each run, any SNS wrapper is removed first. The message then passes through the middleware, the unwrappers and the decoder
// to the handler.

// ForEngine adapts h to the engine's interface, and wraps it in its middleware, unwrappers and decoder. It is only for Siding's
// own packages, such as consumertest.
func (h Handler[T]) ForEngine(o adapt.Options) func(settings.Handling) engine.Handler {
	run := h.decoding(nil)
	if len(o.Unwrappers) > 0 {
		run = unwrapping(o.Unwrappers, run)
	}
	for _, middleware := range slices.Backward(o.Middleware) {
		run = middleware.One.(Middleware).around(run)
	}
	return func(handling settings.Handling) engine.Handler {
		return func(ctx context.Context, call engine.Call) error {
			m := messageOf(&call, &handling, &o)
			return m.run.once.result(run(ctx, m))
		}
	}
}

func messageOf(call *engine.Call, handling *settings.Handling, o *adapt.Options) Message[Undecoded] {
	delivered := call.Message
	isLetter := delivered.Origin.DeadLetter.Consumer != ""
	if handling.UnwrapSNS || (isLetter && handling.UnwrapSNSInLetters) {
		delivered = new(payload.UnwrapSNS(*delivered))
	}
	m := Message[Undecoded]{
		ID: delivered.ID, Raw: delivered.Body, Tombstone: delivered.Tombstone, Key: delivered.Key, Attributes: slices.Clone(delivered.Attributes),
		Attempt: call.Attempt, MayHaveRun: call.MayHaveRun, IsReplay: call.Replay > 0, Origin: delivered.Origin,
		TraceHeader: delivered.TraceHeader, run: runState{logger: call.Logger, options: o, current: call.Run, once: new(onceSteps)},
	}
	if isLetter {
		m.DeadLetter = new(delivered.Origin.DeadLetter)
	}
	if delivered.Origin.Source == message.RabbitMQ {
		m.ID = rabbitmq.SharedID(m.ID) // so that a handler can drop a producer's resend
		m.Origin.RabbitMQ.Death.RoutingKeys = slices.Clone(m.Origin.RabbitMQ.Death.RoutingKeys)
	}
	return m
}

func unwrapping(unwrappers []Unwrapper, next Handler[Undecoded]) Handler[Undecoded] {
	return func(ctx context.Context, m Message[Undecoded]) error {
		for _, unwrap := range unwrappers {
			if m.Tombstone {
				break
			}
			if raw, err := unwrap(ctx, m.Raw); err == nil {
				m.Raw = raw
			} else if err = undecodable(ctx, m, fmt.Errorf("unwrap the body: %w", err)); err != nil {
				return err
			}
		}
		return next(ctx, m)
	}
}

// decoding returns a handler that decodes each message and passes it to h. If decoder is nil, it uses the decoder from
// WithDecoder. If there is none, it decodes JSON.
func (h Handler[T]) decoding(decoder Decoder) Handler[Undecoded] {
	if undecoded, ok := any(h).(Handler[Undecoded]); ok {
		return undecoded
	}
	bodies := newBodyDecoder[T](decoder)
	return func(ctx context.Context, m Message[Undecoded]) error {
		var body T
		if err := bodies.decode(ctx, &m, &body); err != nil {
			return err
		}
		return h(ctx, as(m, body))
	}
}

// bodyDecoder chooses the decoder for each body, and calls it.
type bodyDecoder[T any] struct {
	// ofRoute is the decoder of a router's route, or nil.
	ofRoute   Decoder
	byDefault func(raw string, body *T) error
}

func newBodyDecoder[T any](ofRoute Decoder) *bodyDecoder[T] {
	return &bodyDecoder[T]{ofRoute, decoderFor[T]()}
}

// decode decodes m into body. It returns the run's error, or nil if the handler is to be called.
func (d *bodyDecoder[T]) decode(ctx context.Context, m *Message[Undecoded], body *T) (err error) {
	_, isUndecoded := any(body).(*Undecoded)
	_, isBytes := any(body).(*[]byte)
	switch o := m.run.options; {
	case m.Tombstone || isUndecoded:
	case d.ofRoute != nil:
		err = d.ofRoute(ctx, m.Raw, body)
	case o != nil && o.Decoder != nil && !isBytes:
		err = o.Decoder(ctx, m.Raw, body)
	default:
		err = d.byDefault(m.Raw, body)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("decode the body as %T: %w", *body, err)
	*body = *new(T)
	return undecodable(ctx, *m, err)
}

// undecodable returns the run's error for a body that could not be unwrapped or decoded. It is nil for a dead-letter handler,
// which must receive malformed messages too.
func undecodable(ctx context.Context, m Message[Undecoded], err error) error {
	switch {
	case engine.DecidingError(err) != nil || ctx.Err() != nil: // the body may not be at fault
		return err
	case m.DeadLetter != nil:
		return nil
	default:
		return malformed(err)
	}
}
