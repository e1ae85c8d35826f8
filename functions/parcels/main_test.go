package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/protobuf/proto"

	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestEventsAreRoutedDecodedAndTraced(t *testing.T) {
	ctx, producer := sdktrace.NewTracerProvider().Tracer("warehouse").Start(t.Context(), "send parcels")
	defer producer.End()
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	event := func(eventType string, body proto.Message) consumertest.Message {
		encoded, err := proto.Marshal(body)
		require.NoError(t, err)
		return consumertest.Message{Key: "p-1", Body: string(encoded), Attributes: message.Attributes{
			{Name: "type", Value: eventType}, {Name: "traceparent", Value: headers.Get("traceparent")},
		}}
	}
	truncated := event("parcel.delivered", &Delivered{ParcelId: "p-1"})
	truncated.Body = truncated.Body[:3]

	exporter := tracetest.NewInMemoryExporter()
	got := consumertest.New(t, handle, options(exporter),
		consumertest.WithSettings("kafka: {topic: parcels, brokers: [broker.invalid:9092], auth: none, start: earliest}"),
	).Run(
		event("parcel.dispatched", &Dispatched{ParcelId: "p-1", Carrier: "post"}),
		event("parcel.weighed", &Delivered{ParcelId: "p-1"}),
		event("parcel.dispatched", &Dispatched{ParcelId: "p-1"}),
		truncated,
		event("parcel.delivered", &Delivered{ParcelId: "p-1"}),
	)
	assert.True(t, got[0].Handled)
	assert.True(t, got[1].Skipped)
	require.NotNil(t, got[2].Letter)
	assert.Equal(t, letter.Rejected, got[2].Letter.Reason)
	require.NotNil(t, got[3].Letter)
	assert.Equal(t, letter.Malformed, got[3].Letter.Reason)
	assert.True(t, got[4].Handled)

	spans := exporter.GetSpans()
	require.Len(t, spans, len(got))
	for i, outcome := range []string{"handled", "skipped", "rejected", "malformed", "handled"} {
		assert.Equal(t, "process parcels", spans[i].Name)
		assert.Subset(t, spans[i].Attributes, []attribute.KeyValue{
			attribute.String("messaging.system.name", "kafka"),
			attribute.String("messaging.message.id", got[i].ID),
			attribute.String("siding.outcome", outcome),
		})
		require.Len(t, spans[i].Links, 1)
		assert.Equal(t, producer.SpanContext().WithRemote(true), spans[i].Links[0].SpanContext)
	}
	assert.Contains(t, spans[0].Attributes, attribute.String("parcel.carrier", "post"))
}
