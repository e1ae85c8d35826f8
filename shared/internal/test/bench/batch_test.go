package bench

import (
	"context"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/settings"
)

// BenchmarkBatchHandler measures in turns, as compare does. Decoding's share is what a handler of
// undecoded messages saves.
func BenchmarkBatchHandler(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer process.SpaceCollections(memoryMB)()
	event, powertools, single := sqsEvent(usual), startPowertools(b, ordersEvent()), consumerOf(b, settings.Consumer{})
	decoding := batchConsumerOf(b, func(o order) int { return len(o.Items) })
	undecoded := batchConsumerOf(b, func(consumer.Undecoded) int { return itemsIn(bodyBytes) })
	figures := map[string][]float64{}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	for b.Loop() {
		ours, _ := perMessage(b, decoding, event, usual)
		bare, _ := perMessage(b, undecoded, event, usual)
		one, _ := perMessage(b, single, event, usual)
		note("batch-µs/msg", ours)
		note("decoding/batch", 1-bare/ours)
		note("batch/single", ours/one)
		note("batch/powertools", ours/powertools())
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

func batchConsumerOf[T any](b *testing.B, items func(T) int) lambda.Handler {
	var o adapt.Options
	var err error
	o.BatchHandler, err = consumer.BatchHandler[T](func(_ context.Context, batch []consumer.Message[T]) error {
		for i := range batch {
			itemsSeen.Add(int64(items(batch[i].Body)))
		}
		return nil
	}).ForEngine(o)
	require.NoError(b, err)
	s := settings.Consumer{Name: "orders", Handling: settings.DefaultHandling()}
	deps := awsdeps.Deps{Table: emptyTable{}, Now: time.Now, Rand: func() float64 { return 0 }, Output: io.Discard}
	return journaled{process.Assemble(s, deps, nil, o), mappedJournal(b)}
}
