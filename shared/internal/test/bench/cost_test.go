package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

// Dollars for a million of each, at the list prices of us-east-1.
const (
	sqsRequestPrice = 0.40
	invocationPrice = 0.20
	writeUnitPrice  = 0.625
	readUnitPrice   = 0.125
	s3PutPrice      = 5.0
)

// The bytes that count as one SQS request and as one DynamoDB write unit.
const (
	sqsRequestBytes = 64 << 10
	writeUnitBytes  = 1 << 10
	// rowOverhead covers a row's attribute names and its TTL.
	rowOverhead = 32
)

type bill struct{ sqs, invocations, writes, reads, puts, ownCalls float64 }

func BenchmarkCost(b *testing.B) {
	const messages, perMillion = 10_000, 1e6 / 10_000
	for _, percent := range []int{0, 1, 10} {
		b.Run(fmt.Sprintf("failing=%d%%", percent), func(b *testing.B) {
			var got bill
			for b.Loop() {
				got = billFor(b, messages, percent)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(got.ownCalls*perMillion, "siding-calls/M")
			b.ReportMetric(got.sqs*perMillion, "sqs-requests/M")
			b.ReportMetric(got.invocations*perMillion, "invocations/M")
			b.ReportMetric(got.writes*perMillion, "write-units/M")
			b.ReportMetric(got.reads*perMillion, "read-units/M")
			b.ReportMetric(got.puts*perMillion, "s3-puts/M")
			dollars := got.sqs*sqsRequestPrice + got.invocations*invocationPrice + got.writes*writeUnitPrice + got.reads*readUnitPrice + got.puts*s3PutPrice
			b.ReportMetric(dollars/messages, "$/M")
		})
	}
}

// billFor counts what a consumer with default settings uses on a backlog, in
// which some messages fail every attempt.
func billFor(b *testing.B, messages, percentFailing int) (got bill) {
	p, err := plan.Parse("bench", "bench.yaml", []byte("consumers: {orders: {handler: ./orders}}"))
	require.NoError(b, err)
	r, err := memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[order](func(_ context.Context, m consumer.Message[order]) error {
		if m.Key == "bad" {
			return errors.New("the card was declined")
		}
		return nil
	})), io.Discard)
	require.NoError(b, err)
	for n := range messages {
		m := message.Message{Body: orderBody(n)}
		if percentFailing > 0 && n%(100/percentFailing) == 0 {
			m.Key = "bad"
		}
		_, err := r.Publish(m)
		require.NoError(b, err)
	}

	// The rig records only a process's calls, so the pollers get one too.
	pollers := memstack.NewProcess()
	for _, p := range []poller.SQS{r.SourcePoller(), r.DLQPoller()} {
		invoke := p.Invoke
		p.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
			got.invocations++
			return invoke(ctx, payload)
		}
		require.NoError(b, r.Drain(pollers.Own(b.Context()), p))
	}
	letters, err := r.Letters()
	require.NoError(b, err)
	require.Len(b, letters, messages*percentFailing/100)
	for _, call := range r.Calls() {
		if got.add(call); memstack.ProcessOf(call.Context) != pollers {
			got.ownCalls++
		}
	}
	return got
}

func (b *bill) add(call memstack.Call) {
	units := func(bytes, each int) float64 { return float64(1 + bytes/each) }
	switch {
	case call.Service == memstack.S3:
		b.puts++
	case call.Service == memstack.SQS:
		bytes := 0
		for _, e := range call.Entries {
			bytes += len(e.Body)
		}
		b.sqs += units(bytes, sqsRequestBytes)
	case call.Action == "Get":
		b.reads += float64(len(call.Entries))
	default:
		for _, e := range call.Entries {
			b.writes += units(len(e.ID)+len(e.Body)+rowOverhead, writeUnitBytes)
		}
	}
}
