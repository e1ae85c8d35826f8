package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	batchSize = 100
	bodyBytes = 904
	// invocations is how many make one measurement.
	invocations = 300
)

type order struct {
	ID       string    `json:"order_id"`
	Customer string    `json:"customer_id"`
	PlacedAt time.Time `json:"placed_at"`
	Items    []item    `json:"items"`
	Note     string    `json:"note"`
}

type item struct {
	SKU      string  `json:"sku"`
	Name     string  `json:"name"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

func mustJSON(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

func orderBody(n int) string {
	o := order{ID: fmt.Sprintf("o-%08d", n), Customer: fmt.Sprintf("c-%06d", n), PlacedAt: time.Unix(1798675200, 0).UTC()}
	for i := range 10 {
		o.Items = append(o.Items, item{fmt.Sprintf("SKU-%05d", n+i), "Desk lamp, brass", 1 + i%3, 19.99})
	}
	o.Note = strings.Repeat("x", bodyBytes-len(mustJSON(o)))
	return string(mustJSON(o))
}

// sqsRecord has every field that Lambda sends, at its real length.
func sqsRecord(n int, queue, body string) events.SQSMessage {
	return events.SQSMessage{
		MessageId:     fmt.Sprintf("7c1f0a52-3b6e-4d0a-9c41-%012d", n),
		ReceiptHandle: strings.Repeat("AQEB", 103),
		Body:          body,
		Md5OfBody:     strings.Repeat("0", 32),
		Attributes: map[string]string{
			"ApproximateReceiveCount": "1", "SentTimestamp": "1798675200000",
			"SenderId": "AROAEXAMPLEPRODUCER01:checkout", "ApproximateFirstReceiveTimestamp": "1798675200020",
		},
		MessageAttributes: map[string]events.SQSMessageAttribute{},
		EventSource:       "aws:sqs",
		EventSourceARN:    "arn:aws:sqs:us-east-1:000000000000:" + queue,
		AWSRegion:         "us-east-1",
	}
}

func ordersEvent() []byte { return eventOfOrders(batchSize) }

func eventOfOrders(count int) []byte {
	var event events.SQSEvent
	for n := range count {
		event.Records = append(event.Records, sqsRecord(n, "orders", orderBody(n)))
	}
	return mustJSON(event)
}

func BenchmarkHealthyMessage(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var items atomic.Int64
	plain := lambda.NewHandler(func(_ context.Context, event events.SQSEvent) (response events.SQSEventResponse, _ error) {
		for _, r := range event.Records {
			var o order
			if err := json.Unmarshal([]byte(r.Body), &o); err != nil {
				response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: r.MessageId})
			}
			items.Add(int64(len(o.Items)))
		}
		return response, nil
	})
	handler := consumer.Handler[order](func(_ context.Context, m consumer.Message[order]) error {
		items.Add(int64(len(m.Body.Items)))
		return nil
	})
	s := settings.Consumer{Name: "orders", Handling: settings.DefaultHandling()}
	siding := process.Assemble(s, awsdeps.Deps{Now: time.Now, Output: io.Discard}, adapt.Handler(handler)(s.Handling), adapt.Options{})

	event, journal := ordersEvent(), new(supervisor.Journal)
	cpuPerMessage := func(h lambda.Handler) float64 {
		ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
		defer cancel()
		items.Store(0)
		runtime.GC()
		before := cpuTime(b)
		for range invocations {
			_, err := h.Invoke(ctx, event)
			require.NoError(b, err)
		}
		used := cpuTime(b) - before
		require.EqualValues(b, invocations*batchSize*10, items.Load())
		return float64(used.Microseconds()) / (invocations * batchSize)
	}
	powertools := startPowertools(b, event)
	var plains, peers, sidings []float64
	for b.Loop() { // in turns, so that both meet the same noise
		plains, sidings = append(plains, cpuPerMessage(plain)), append(sidings, cpuPerMessage(journaled{siding, journal}))
		peers = append(peers, powertools())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(plains), "plain-µs/msg")
	b.ReportMetric(median(sidings), "siding-µs/msg")
	b.ReportMetric(median(peers), "powertools-µs/msg")
	b.ReportMetric(median(sidings)/median(plains), "siding/plain")
	b.ReportMetric(median(sidings)/median(peers), "siding/powertools")
}

// journaled is an engine that keeps a journal, as a worker does.
type journaled struct {
	engine  *engine.Engine
	journal *supervisor.Journal
}

func (j journaled) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	j.journal.Begin(supervisor.Invocation{Event: payload})
	defer j.journal.End()
	return j.engine.Invoke(ctx, payload, j.journal)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
