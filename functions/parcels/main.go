// Command parcels is an example consumer of a Kafka topic that carries several types of Protobuf
// event. It routes each by its type header, and traces each run with OpenTelemetry.
//
// After changing events.proto, install protoc, and run this in the module:
//
//	go install google.golang.org/protobuf/cmd/protoc-gen-go
//	go generate ./functions/parcels
package main

//go:generate protoc --go_out=. --go_opt=paths=source_relative events.proto

import (
	"context"
	"errors"
	"log"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/protobuf"
	"github.com/siding-dlq/siding/shared/consumer/tracing"
)

func main() {
	// This exporter writes spans to the function's log. A service would use an OTLP exporter.
	exporter, err := stdouttrace.New()
	if err != nil {
		log.Fatal(err)
	}
	consumer.Start(handle, options(exporter))
}

var handle = consumer.Router(consumer.ByAttribute("type"),
	consumer.On("parcel.dispatched", dispatched),
	consumer.On("parcel.delivered", delivered),
	consumer.SkipUnknown(),
)

func options(exporter sdktrace.SpanExporter) consumer.Option {
	return consumer.Options(
		tracing.With(sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))),
		consumer.WithDecoder(protobuf.Decode),
	)
}

func dispatched(ctx context.Context, m consumer.Message[*Dispatched]) error {
	if m.Body.GetCarrier() == "" {
		return consumer.Permanent(errors.New("the parcel has no carrier"))
	}
	trace.SpanFromContext(ctx).SetAttributes(attribute.String("parcel.carrier", m.Body.GetCarrier()))
	m.Logger().Info("dispatched", "parcel_id", m.Body.GetParcelId())
	return nil
}

func delivered(_ context.Context, m consumer.Message[*Delivered]) error {
	m.Logger().Info("delivered", "parcel_id", m.Body.GetParcelId())
	return nil
}
