package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/letter"
)

// Router returns a handler that passes each message to the route for its type.
//
//	consumer.Start(consumer.Router(consumer.ByAttribute("type"),
//		consumer.On("order.placed", ship),
//		consumer.On("order.cancelled", refund),
//	))
//
// A message that no route takes is dead-lettered as malformed, with a cause that names its
// type. Router panics if two routes are for the same messages.
func Router(selector Selector, routes ...Route) Handler[Undecoded] {
	r := &router{selector: selector, byType: map[string]Handler[Undecoded]{}}
	for _, route := range routes {
		route.addTo(r)
	}
	return r.handle
}

// A Route tells a [Router] what to do with some of its messages.
type Route struct{ addTo func(*router) }

// On routes messages of one type to h. If a decoder is given, it decodes their bodies. Otherwise the consumer's usual decoder
// does.
func On[T any](messageType string, h Handler[T], decoder ...Decoder) Route {
	if messageType == "" {
		panic("consumer.On: the type is empty; use Otherwise for messages with no type")
	}
	return Route{func(r *router) {
		run := r.byType[messageType]
		setOnce(&run, h.decoding(optional(decoder)), fmt.Sprintf("type %q", messageType))
		r.byType[messageType] = run
	}}
}

// OnTombstone routes Kafka records with a null value to h, unless an [On] route matches them.
func OnTombstone(h Handler[Undecoded]) Route {
	return Route{func(r *router) { setOnce(&r.tombstone, h, "tombstones") }}
}

// SkipUnknown acknowledges messages whose type has no route, as [Skip] does. It does not skip a message that has no type at
// all, because that is more often a mistake in the producer.
func SkipUnknown() Route {
	skip := func(context.Context, Message[Undecoded]) error { return Skip() }
	return Route{func(r *router) { setOnce(&r.unknown, skip, "unknown types") }}
}

// Otherwise routes to h every message that no other route takes, including a message with no type. h gets the whole body, even
// with [Selector.WithBodyAt]. If the selector reads JSON, a body that is not JSON is dead-lettered as malformed. The exception
// is a dead-letter handler, where h gets that body too.
func Otherwise[T any](h Handler[T], decoder ...Decoder) Route {
	return Route{func(r *router) { setOnce(&r.otherwise, h.decoding(optional(decoder)), "other messages") }}
}

func optional(decoders []Decoder) Decoder {
	switch len(decoders) {
	case 0:
		return nil
	case 1:
		return decoders[0]
	default:
		panic("consumer.Router: a route takes at most one decoder")
	}
}

func setOnce(route *Handler[Undecoded], h Handler[Undecoded], what string) {
	if *route != nil {
		panic("consumer.Router: there are two routes for " + what)
	}
	*route = h
}

type router struct {
	selector                      Selector
	byType                        map[string]Handler[Undecoded]
	tombstone, unknown, otherwise Handler[Undecoded]
}

func (r *router) handle(ctx context.Context, m Message[Undecoded]) error {
	messageType, body, err := r.selector.read(&m)
	if run := r.byType[messageType]; run != nil {
		if err != nil && m.DeadLetter == nil {
			return malformed(err)
		}
		m.Raw, m.run.route = body, m.run.route+messageType
		return run(ctx, m)
	}
	if err := r.selector.check(&m); err != nil {
		if m.DeadLetter != nil && r.otherwise != nil {
			return r.otherwise(ctx, m)
		}
		return malformed(fmt.Errorf("read %s: %w", r.selector, err))
	}
	if messageType == "Notification" && payload.SNSNotification.Matches([]byte(payload.Text(m.Raw))) {
		messageType = "" // the selector found SNS's own Type field, so SkipUnknown would drop every message
	}
	switch {
	case m.Tombstone && r.tombstone != nil:
		return r.tombstone(ctx, m)
	case messageType != "" && r.unknown != nil:
		return r.unknown(ctx, m)
	case r.otherwise != nil:
		return r.otherwise(ctx, m)
	case messageType != "":
		// Give each type a separate cause, so that an operator can add a route for a type and replay just its letters.
		cause := fmt.Sprintf("no route for type %.100q", messageType)
		return malformed(WithCause(cause, fmt.Errorf("%s in %s", cause, r.selector)))
	case m.Tombstone:
		return malformed(errors.New("no route for a tombstone: add consumer.OnTombstone"))
	default:
		return malformed(fmt.Errorf("the message has no type in %s%s", r.selector, wrapperAdvice(m.Raw)))
	}
}

func malformed(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeMalformed, Err: err}
}
