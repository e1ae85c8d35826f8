package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/tracing"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	traceID     = "5759e988bd862e3fe1be46a994272793"
	spanID      = "53995c3f42cd8ad8"
	traceparent = "00-" + traceID + "-" + spanID + "-01"
	xray        = "Root=1-5759e988-bd862e3fe1be46a994272793;Parent=" + spanID + ";Sampled=1;Lineage=a87bd80c:1"
	otherXRay   = "Root=1-11111111-111111111111111111111111;Parent=1111111111111111;Sampled=1"
	inSNS       = `{"Type":"Notification","TopicArn":"t","Message":"x","MessageAttributes":{"traceparent":{"Type":"String","Value":"` + traceparent + `"}}}`
	cloudEvent  = `{"specversion":"1.0","type":"placed","traceparent":"` + traceparent + `","data":{}}`
	secret      = "4111-1111"
	onKafka     = "kafka: {topic: log, brokers: [broker.invalid:9092], auth: none, start: earliest}"
)

type raw = consumer.Message[[]byte]

// traced returns the option, and an exporter that gets spans only when they are flushed.
func traced(t *testing.T, options ...tracing.Option) (consumer.Option, *tracetest.InMemoryExporter) {
	exporter := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBatchTimeout(time.Hour)))
	t.Cleanup(func() { assert.NoError(t, provider.Shutdown(context.Background())) })
	return tracing.With(provider, options...), exporter
}

func attributesOf(span tracetest.SpanStub) map[string]any {
	all := map[string]any{}
	for _, a := range span.Attributes {
		all[string(a.Key)] = a.Value.AsInterface()
	}
	return all
}

func linksOf(span tracetest.SpanStub) (links []string) {
	for _, l := range span.Links {
		links = append(links, fmt.Sprintf("00-%s-%s-%s", l.SpanContext.TraceID(), l.SpanContext.SpanID(), l.SpanContext.TraceFlags()))
	}
	return links
}

func header(name, value string) message.Attributes {
	return message.Attributes{{Name: name, Value: value}}
}

func TestEveryAttemptLinksToTheProducer(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		m        consumertest.Message
		unlinked bool
	}{
		"an attribute":           {m: consumertest.Message{Body: "x", Attributes: header("traceparent", traceparent), TraceHeader: otherXRay}},
		"a Kafka header":         {settings: onKafka, m: consumertest.Message{Body: "x", Attributes: header("TraceParent", traceparent)}},
		"inside SNS":             {m: consumertest.Message{Body: inSNS, TraceHeader: otherXRay}},
		"inside SNS, unwrapped":  {settings: "sqs: {unwrap_sns: true}", m: consumertest.Message{Body: inSNS}},
		"a CloudEvent":           {m: consumertest.Message{Body: cloudEvent, TraceHeader: otherXRay}},
		"a CloudEvent in SNS":    {m: consumertest.Message{Body: fmt.Sprintf(`{"Type":"Notification","TopicArn":"t","Message":%q}`, cloudEvent)}},
		"a CloudEvent's header":  {settings: onKafka, m: consumertest.Message{Body: "x", Attributes: header("ce_traceparent", traceparent)}},
		"a user's own field":     {m: consumertest.Message{Body: `{"traceparent":"` + traceparent + `"}`}, unlinked: true},
		"X-Ray":                  {m: consumertest.Message{Body: "x", TraceHeader: xray}},
		"X-Ray on Kafka":         {settings: onKafka, m: consumertest.Message{Body: "x", Attributes: header("X-Amzn-Trace-Id", xray)}},
		"X-Ray after a bad W3C":  {m: consumertest.Message{Body: "x", Attributes: header("traceparent", "junk"), TraceHeader: xray}},
		"X-Ray that has no span": {m: consumertest.Message{Body: "x", TraceHeader: "Root=1-5759e988-bd862e3fe1be46a994272793"}, unlinked: true},
		"no context":             {m: consumertest.Message{Body: "x"}, unlinked: true},
	} {
		t.Run(name, func(t *testing.T) {
			option, exporter := traced(t)
			consumertest.New(t, func(context.Context, raw) error { return errors.New("no") }, option, consumertest.WithSettings(c.settings)).Run(c.m)
			spans := exporter.GetSpans()
			require.Greater(t, len(spans), 1)
			for i, span := range spans {
				assert.EqualValues(t, i+1, attributesOf(span)["siding.attempt"])
				assert.Equal(t, spans[0].Name, span.Name)
				if c.unlinked {
					assert.Empty(t, span.Links)
				} else {
					assert.Equal(t, []string{traceparent}, linksOf(span))
				}
			}
		})
	}
}

func TestAReplayLinksToTheProducer(t *testing.T) {
	option, exporter := traced(t)
	var options adapt.Options
	option(&options)
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c}}"))
	require.NoError(t, err)
	var reject consumer.Handler[[]byte] = func(context.Context, raw) error { return consumer.Permanent(nil) }
	stack, err := memstack.New(p, p.Consumers[0], reject.ForEngine(options), t.Output())
	require.NoError(t, err)
	stack.Options = options
	_, err = stack.Publish(message.Message{Body: "x", TraceHeader: xray})
	require.NoError(t, err)
	require.NoError(t, stack.Drain(t.Context()))
	letters, err := stack.Letters()
	require.NoError(t, err)
	require.Len(t, letters, 1)

	replay := handoff.Envelope{Born: stack.Now(), Message: letters[0].Message, Replay: 1}
	require.NoError(t, stack.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{replay}, stack.Now())[0])
	require.NoError(t, stack.Drain(t.Context()))
	spans := exporter.GetSpans()
	require.Len(t, spans, 2)
	assert.Equal(t, true, attributesOf(spans[1])["siding.replay"])
	assert.Equal(t, []string{traceparent}, linksOf(spans[1]))
}

func TestASpanFollowsTheConventions(t *testing.T) {
	option, exporter := traced(t)
	var current trace.SpanContext
	got := consumertest.New(t, func(ctx context.Context, _ raw) error {
		current = trace.SpanContextFromContext(ctx)
		return nil
	}, option).Run(consumertest.Message{Body: "x"})
	require.Len(t, exporter.GetSpans(), 1)
	span := exporter.GetSpans()[0]
	assert.Equal(t, []any{"process siding-test-test", trace.SpanKindConsumer, current}, []any{span.Name, span.SpanKind, span.SpanContext})
	assert.Equal(t, map[string]any{
		"messaging.system.name": "aws.sqs", "messaging.operation.name": "process", "messaging.operation.type": "process",
		"messaging.destination.name": "siding-test-test", "messaging.message.id": got[0].ID,
		"siding.attempt": int64(1), "siding.replay": false, "siding.outcome": "handled",
	}, attributesOf(span))
}

func TestASpanHasTheOutcomeAndNothingOfTheMessage(t *testing.T) {
	synctest.Test(t, checkOutcomes) // so that a timeout never passes before its handler has started
}

func checkOutcomes(t *testing.T) {
	failure, release := errors.New(secret), make(chan struct{})
	defer close(release)
	for _, c := range []struct {
		outcome string
		status  codes.Code
		run     func(context.Context) error
	}{
		{"skipped", codes.Unset, func(context.Context) error { return consumer.Skip() }},
		{"failed", codes.Error, func(context.Context) error { return failure }},
		{"rejected", codes.Error, func(context.Context) error { return consumer.Permanent(failure) }},
		{"panicked", codes.Error, func(context.Context) error { panic(secret) }},
		{"timed_out", codes.Error, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }},
		{"timed_out", codes.Error, func(context.Context) error { <-release; return nil }},
	} {
		option, exporter := traced(t)
		settings := "retry: {attempts: 1}"
		if c.outcome == "timed_out" {
			settings += "\ntimeout: 20ms"
		}
		consumertest.New(t, func(ctx context.Context, _ raw) error { return c.run(ctx) }, option, consumertest.WithSettings(settings)).
			Run(consumertest.Message{Body: secret, Key: secret, Attributes: header("card", secret)})
		require.NotEmpty(t, exporter.GetSpans(), c.outcome)
		span := exporter.GetSpans()[0]
		assert.Equal(t, []any{c.outcome, c.status}, []any{attributesOf(span)["siding.outcome"], span.Status.Code})
		assert.Equal(t, c.status == codes.Error, attributesOf(span)["error.type"] != nil)
		assert.Empty(t, span.Events)
		assert.NotContains(t, fmt.Sprint(span.Name, span.Status, attributesOf(span)), secret)
	}
}

func TestErrorTextIsRecordedByChoice(t *testing.T) {
	option, exporter := traced(t, tracing.WithErrorText())
	consumertest.New(t, func(context.Context, raw) error { return consumer.Permanent(errors.New(secret)) }, option).Run(consumertest.Message{Body: "x"})
	require.Len(t, exporter.GetSpans(), 1)
	assert.Equal(t, secret, exporter.GetSpans()[0].Status.Description)
}

func TestABatchHasOneSpanWithALinkForEachMessage(t *testing.T) {
	option, exporter := traced(t)
	got := consumertest.NewBatch(t, func(ctx context.Context, _ []raw) error {
		assert.True(t, trace.SpanFromContext(ctx).IsRecording())
		return nil
	}, option).Run(consumertest.Message{Body: "x", Attributes: header("traceparent", traceparent)}, consumertest.Message{Body: "y"})

	spans := exporter.GetSpans()
	require.Len(t, spans, 1)
	assert.EqualValues(t, 2, attributesOf(spans[0])["messaging.batch.message_count"])
	require.Len(t, spans[0].Links, 2)
	assert.Equal(t, traceparent, linksOf(spans[0])[0])
	for i, link := range spans[0].Links {
		assert.Equal(t, got[i].ID, attributesOf(tracetest.SpanStub{Attributes: link.Attributes})["messaging.message.id"])
	}
}

func TestABatchsSpanReportsAMessageThatDidNotDecode(t *testing.T) {
	for _, bodies := range [][]string{{"bad", "worse"}, {"1", "bad"}} {
		option, exporter := traced(t)
		got := consumertest.NewBatch(t, func(context.Context, []consumer.Message[int]) error { return nil }, option).
			Run(consumertest.Message{Body: bodies[0]}, consumertest.Message{Body: bodies[1]})

		assert.Equal(t, bodies[0] == "1", got[0].Letter == nil)
		spans := exporter.GetSpans()
		require.Len(t, spans, 1)
		assert.Equal(t, []any{"malformed", codes.Error}, []any{attributesOf(spans[0])["siding.outcome"], spans[0].Status.Code}, bodies)
	}
}
