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
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/settings"
)

// BenchmarkBatchHandler measures in turns, as compare does.
func BenchmarkBatchHandler(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer process.SpaceCollections(memoryMB)()
	event, powertools, single := sqsEvent(usual), startPowertools(b, ordersEvent()), consumerOf(b, settings.Consumer{})
	batch := batchConsumer(b)
	figures := map[string][]float64{}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	for b.Loop() {
		ours, _ := perMessage(b, batch, event, usual)
		decoding, _ := perMessage(b, &decodingAlone{}, event, usual)
		one, _ := perMessage(b, single, event, usual)
		note("batch-µs/msg", ours)
		note("decoding-µs/msg", decoding)
		note("batch/decoding", ours/decoding)
		note("batch/single", ours/one)
		note("batch/powertools", ours/powertools())
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// decodingAlone decodes an event and its bodies with the functions that a consumer uses, and does nothing else.
type decodingAlone struct{ text []byte }

func (d *decodingAlone) Invoke(_ context.Context, event []byte) ([]byte, error) {
	records, err := sqsio.ParseEvent(event)
	for i := 0; i < len(records) && err == nil; i++ {
		var o order
		d.text = append(d.text[:0], records[i].Body...)
		err = wire.Unmarshal(d.text, &o)
		itemsSeen.Add(int64(len(o.Items)))
	}
	return nil, err
}

func batchConsumer(b *testing.B) lambda.Handler {
	var o adapt.Options
	var err error
	o.BatchHandler, err = consumer.BatchHandler[order](func(_ context.Context, batch []consumer.Message[order]) error {
		for i := range batch {
			itemsSeen.Add(int64(len(batch[i].Body.Items)))
		}
		return nil
	}).ForEngine(o)
	require.NoError(b, err)
	s := settings.Consumer{Name: "orders", Handling: settings.DefaultHandling()}
	deps := awsdeps.Deps{Table: emptyTable{}, Now: time.Now, Rand: func() float64 { return 0 }, Output: io.Discard}
	return journaled{process.Assemble(s, deps, nil, o), mappedJournal(b)}
}
