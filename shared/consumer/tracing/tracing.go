// Package tracing records an OpenTelemetry span for each run of a handler.
//
//	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
//	consumer.Start(handle, tracing.With(provider))
//
// A span follows the messaging semantic conventions, and links to the producer's span if the message
// has a W3C or X-Ray context. It has the run's outcome, but not the body, the key or the error's text.
// A batch handler's call has one span, with a link for each message.
package tracing

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
)

const scope = "github.com/siding-dlq/siding/shared/consumer/tracing"

// Provider is a tracer provider that can be flushed, such as the OpenTelemetry SDK's. Lambda freezes a function between
// invocations, so spans left in a buffer might never be exported.
type Provider interface {
	trace.TracerProvider
	ForceFlush(context.Context) error
}

// Option changes what a span records.
type Option func(*tracer)

// WithErrorText puts a failed run's error text in the span's status description. By default the text is left out, because
// errors often quote the message.
func WithErrorText() Option { return func(t *tracer) { t.errorText = true } }

// With traces each run, and flushes provider after each batch. The handler's context carries the span. Pass this option before
// any middleware, so that the span includes the middleware and records the run's final outcome.
func With(provider Provider, options ...Option) consumer.Option {
	t := &tracer{spans: provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))}
	for _, option := range options {
		option(t)
	}
	middleware := func(o *adapt.Options) {
		o.Middleware = append(o.Middleware, adapt.Middleware{One: consumer.Middleware(t.traceRun), Batch: t.traceBatch})
	}
	return consumer.Options(middleware, consumer.FlushTelemetry(func(ctx context.Context) error {
		t.endAbandoned()
		return provider.ForceFlush(ctx)
	}))
}

type tracer struct {
	spans     trace.Tracer
	errorText bool
	// open is the set of runs whose spans have not ended. Its keys have type *run.
	open sync.Map
}

// run is a run in progress.
type run struct {
	span trace.Span
	// timedOut reports whether the run's context has ended.
	timedOut func() bool
}

func (t *tracer) traceRun(ctx context.Context, m consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
	name, attributes := describeSource(m)
	return t.inSpan(ctx, name, append(attributes, describeMessage(m)...), producerLinks(m), next)
}

// traceBatch records one span for a call, with a link for each message.
func (t *tracer) traceBatch(ctx context.Context, batch []consumer.Message[consumer.Undecoded], next func(context.Context) error) error {
	links := make([]trace.Link, len(batch))
	for i, m := range batch {
		if producer := producerLinks(m); producer != nil {
			links[i] = producer[0]
		}
		links[i].Attributes = describeMessage(m)
	}
	name, attributes := describeSource(batch[0])
	return t.inSpan(ctx, name, append(attributes, semconv.MessagingBatchMessageCount(len(batch))), links, next)
}

func (t *tracer) inSpan(ctx context.Context, name string, attributes []attribute.KeyValue, links []trace.Link, next func(context.Context) error) error {
	ctx, span := t.spans.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes...), trace.WithLinks(links...))
	r := &run{span, func() bool { return ctx.Err() != nil }}
	t.open.Store(r, nil)
	// Leave a panic for the engine to recover. Do not defer span.End directly, because it would export the panic's value.
	result := letter.Run{Outcome: letter.OutcomePanicked}
	defer func() { t.end(r, result) }()
	err := next(ctx)
	result = engine.DescribeRun(err, r.timedOut())
	return err
}

// endAbandoned ends the spans of handlers that ignored their timeout, as their process is about to be replaced.
func (t *tracer) endAbandoned() {
	for key := range t.open.Range {
		if r := key.(*run); r.timedOut() {
			t.end(r, letter.Run{Outcome: letter.OutcomeTimedOut})
		}
	}
}

func (t *tracer) end(r *run, result letter.Run) {
	if _, open := t.open.LoadAndDelete(r); !open {
		return
	}
	r.span.SetAttributes(outcomeKey.String(string(result.Outcome)))
	if result.Outcome != letter.OutcomeHandled && result.Outcome != letter.OutcomeSkipped {
		errorType, description := string(result.Outcome), string(result.Outcome)
		if result.ErrorType != "" {
			errorType = result.ErrorType
		}
		if t.errorText && result.Error != "" {
			description = result.Error
		}
		r.span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
		r.span.SetStatus(codes.Error, description)
	}
	r.span.End()
}
