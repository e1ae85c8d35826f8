package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/plan"
)

// BenchmarkFailingBatch compares a message's CPU in one batch of 10,000 that all fail with that in
// one of 1,000. A ratio well above 1 shows a quadratic loop. The CPU includes the emulated services'.
func BenchmarkFailingBatch(b *testing.B) {
	const (
		kafka    = "kafka: {topic: orders, brokers: [broker.invalid:9092], auth: none, start: earliest}"
		rabbitMQ = "rabbitmq: {queue: orders, broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', " +
			"secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}"
	)
	declined := errors.New("the card was declined")
	manyKeys := func(n int) []byte { return kafkaEvent(shape{n, 100, n}) }
	oneKey := func(n int) []byte { return kafkaEvent(shape{n, 100, 1}) }
	sqs := func(n int) []byte { return sqsEvent(shape{n, 100, n}) }
	suspects := func(n int) []byte { return bytes.ReplaceAll(sqs(n), []byte(`Count":"1"`), []byte(`Count":"2"`)) }
	for _, c := range []struct {
		name, settings string
		event          func(records int) []byte
		err            error
	}{
		{"sqs", "", sqs, declined},
		{"sqs-rejected", "", sqs, consumer.Permanent(declined)},
		{"sqs-suspects", "", suspects, declined},
		{"kafka", kafka, manyKeys, declined},
		{"kafka-one-key", kafka, oneKey, declined},
		{"kafka-one-key-rejected", kafka, oneKey, consumer.Permanent(declined)},
		{"kafka-one-key-one-attempt", kafka + ", retry: {attempts: 1}", oneKey, declined},
		{"rabbitmq", rabbitMQ, func(n int) []byte { return rabbitMQEvent(shape{n, 100, n}) }, declined},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, err := plan.Parse("bench", "bench.yaml", fmt.Appendf(nil, "consumers: {orders: {handler: ./orders, %s}}", c.settings))
			require.NoError(b, err)
			handler := adapt.Handler(consumer.Handler[order](func(context.Context, consumer.Message[order]) error { return c.err }))
			cost := func(records int) float64 {
				r, err := memstack.NewStage(p, memstack.Options{Output: io.Discard, DiscardCalls: true}).Add(p.Consumers[0], handler)
				require.NoError(b, err)
				event, began := c.event(records), cpuTime(b)
				_, err = r.Invoke(b.Context(), event)
				require.NoError(b, err)
				return float64((cpuTime(b) - began).Microseconds()) / float64(records)
			}
			var small, large []float64
			for b.Loop() {
				small, large = append(small, cost(1000)), append(large, cost(10_000))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(large), "µs/msg")
			b.ReportMetric(median(large)/median(small), "large/small")
		})
	}
}
