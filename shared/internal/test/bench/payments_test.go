package bench

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/plan"
)

// BenchmarkOnceAndStrictOrder measures what each adds to a healthy message, in FIFO batches of ten keys.
// The CPU time includes an in-memory ledger's, and not the SDK's or the network's.
func BenchmarkOnceAndStrictOrder(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const batches, perBatch = 100, 10
	var plain consumer.Handler[order] = func(context.Context, consumer.Message[order]) error { return nil }
	once := consumer.Once(plain, consumer.OnceOptions[order]{Key: func(m consumer.Message[order]) string { return m.Body.ID }})
	payloads := make([][]byte, batches)
	for i := range payloads {
		var event events.SQSEvent
		for n := i * perBatch; n < (i+1)*perBatch; n++ {
			r := sqsRecord(n, "bench-orders.fifo", orderBody(n))
			r.Attributes["MessageGroupId"] = fmt.Sprint("key-", n%perBatch)
			event.Records = append(event.Records, r)
		}
		payloads[i] = mustJSON(event)
	}
	start := func(settings string, h consumer.Handler[order]) *memstack.Consumer {
		p, err := plan.Parse("bench", "bench.yaml", []byte("consumers: {orders: {handler: ./orders, sqs: {fifo: true}, "+settings+"}}"))
		require.NoError(b, err)
		r, err := memstack.New(p, p.Consumers[0], adapt.Handler(h), io.Discard)
		require.NoError(b, err)
		return r
	}

	micros, calls := map[string][]float64{}, map[string]float64{}
	measure := func(name string, r *memstack.Consumer, wantCalls float64) {
		runtime.GC()
		callsBefore, before := len(r.Calls()), cpuTime(b)
		for _, payload := range payloads {
			response, err := r.Invoke(b.Context(), payload)
			require.NoError(b, err)
			require.NotContains(b, string(response), "itemIdentifier")
		}
		micros[name] = append(micros[name], float64((cpuTime(b)-before).Microseconds())/(batches*perBatch))
		// The reads that check for a pause go by the clock, and not by the message.
		checksPause := func(c memstack.Call) bool {
			return len(c.Entries) == 1 && strings.Contains(c.Entries[0].ID, "#unknowns#")
		}
		calls[name] = float64(len(slices.DeleteFunc(slices.Clone(r.Calls()[callsBefore:]), checksPause))) / (batches * perBatch)
		require.InDelta(b, wantCalls, calls[name], 0, name)
	}
	for b.Loop() { // in turns, so that all meet the same noise
		measure("neither", start("", plain), 0)
		measure("strict", start("strict_order: true", plain), 1.0/perBatch)
		// Powertools' idempotency utility makes two calls for a new key, and one for a duplicate.
		r := start("", once)
		measure("once", r, 2)
		measure("cached-duplicate", r, 0)
		r.Crash()
		measure("duplicate", r, 1)
	}
	b.ReportMetric(0, "ns/op")
	for name := range micros {
		b.ReportMetric(calls[name], name+"-calls/msg")
		b.ReportMetric(median(micros[name]), name+"-µs/msg")
	}
}
