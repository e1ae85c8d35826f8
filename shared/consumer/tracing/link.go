package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

// producerLinks returns a link to the producer's span, if m names one. A W3C context is preferred, because AWS may add an X-Ray
// header that is unrelated to the producer's tracing.
func producerLinks(m consumer.Message[consumer.Undecoded]) []trace.Link {
	producer, body := fromAttributes(m.Attributes), m.Raw
	if !producer.IsValid() && m.Origin.Source == message.SQS {
		// Without unwrap_sns, the producer's attributes are still inside the notification.
		published := payload.UnwrapSNS(message.Message{Body: body})
		producer, body = fromAttributes(published.Attributes), published.Body
	}
	if !producer.IsValid() {
		producer = fromCloudEvent(body)
	}
	if !producer.IsValid() {
		producer = fromXRay(m.TraceHeader)
	}
	if !producer.IsValid() {
		return nil
	}
	return []trace.Link{{SpanContext: producer}}
}

func fromAttributes(attributes message.Attributes) trace.SpanContext {
	carrier := propagation.MapCarrier{}
	for _, a := range attributes {
		carrier[strings.ToLower(a.Name)] = a.Value
	}
	if producer := fromW3C(carrier); producer.IsValid() {
		return producer
	}
	carrier["traceparent"], carrier["tracestate"] = payload.CloudEventHeader(attributes, "traceparent"), payload.CloudEventHeader(attributes, "tracestate")
	if producer := fromW3C(carrier); producer.IsValid() {
		return producer
	}
	return fromXRay(carrier["x-amzn-trace-id"])
}

func fromCloudEvent(body string) trace.SpanContext {
	if !strings.Contains(body, `"traceparent"`) {
		return trace.SpanContext{}
	}
	event, _ := payload.ReadCloudEvent([]byte(payload.Text(body)))
	return fromW3C(propagation.MapCarrier{"traceparent": event.TraceParent, "tracestate": event.TraceState})
}

func fromW3C(carrier propagation.MapCarrier) trace.SpanContext {
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// fromXRay reads a header such as Root=1-5759e988-bd862e3fe1be46a994272793;Parent=53995c3f42cd8ad8;Sampled=1.
// The header has the same ids as a W3C traceparent, so fromXRay converts it and lets the W3C propagator validate it.
// OpenTelemetry no longer supports its X-Ray propagator.
func fromXRay(header string) trace.SpanContext {
	traceID, spanID, flags := "", "", "00"
	for field := range strings.SplitSeq(header, ";") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); {
		case name == "Root" && strings.HasPrefix(value, "1-"):
			traceID = strings.Replace(value[len("1-"):], "-", "", 1)
		case name == "Parent":
			spanID = value
		case name == "Sampled" && value == "1":
			flags = "01"
		}
	}
	return fromW3C(propagation.MapCarrier{"traceparent": "00-" + traceID + "-" + spanID + "-" + flags})
}
