package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/tracing"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// These examples run their handler with package consumertest. consumer.Start takes the same option.

func reject(context.Context, consumer.Message[[]byte]) error {
	return consumer.Permanent(errors.New("out of stock"))
}

func ExampleWith() {
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	consumertest.New(exampleT{}, reject, tracing.With(provider)).Run(consumertest.Message{Body: "o-1"})
	span := exporter.GetSpans()[0]
	fmt.Println(span.SpanKind, span.Status.Description)
	// Output: consumer rejected
}

func ExampleWithErrorText() {
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	consumertest.New(exampleT{}, reject, tracing.With(provider, tracing.WithErrorText())).Run(consumertest.Message{Body: "o-1"})
	fmt.Println(exporter.GetSpans()[0].Status.Description)
	// Output: out of stock
}

// exampleT stands in for the *testing.T that an example lacks.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Output() io.Writer                 { return io.Discard }
func (exampleT) Context() context.Context          { return context.Background() }
func (exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
