package bench

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/ddbstream"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/process"
	"github.com/siding-dlq/siding/shared/internal/supervisor"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// invocations is how many events of the usual shape make one measurement.
const invocations = 300

// memoryMB is a consumer's default memory.
const memoryMB = 256

// itemsSeen counts the items of the orders that have been handled.
var itemsSeen atomic.Int64

// eventKind is a source's events, and the plain aws-lambda-go loop that handles them.
type eventKind struct {
	name     string
	settings settings.Consumer
	event    func(shape) []byte
	plain    any
}

var (
	sqsKind = eventKind{"sqs", settings.Consumer{}, sqsEvent, func(event events.SQSEvent) (response events.SQSEventResponse, _ error) {
		for _, r := range event.Records {
			if handlePlainly([]byte(r.Body), nil) != nil {
				response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: r.MessageId})
			}
		}
		return response, nil
	}}
	kafkaKind = eventKind{"kafka", settings.Consumer{Kafka: &settings.Kafka{Ordered: true}}, kafkaEvent, func(event events.KafkaEvent) (err error) {
		for _, records := range event.Records {
			for _, r := range records {
				err = errors.Join(err, handlePlainly(base64.StdEncoding.DecodeString(r.Value)))
			}
		}
		return err
	}}
	rabbitMQKind = eventKind{"rabbitmq", settings.Consumer{RabbitMQ: &settings.RabbitMQ{}}, rabbitMQEvent, func(event events.RabbitMQEvent) (err error) {
		for _, messages := range event.MessagesByQueue {
			for _, m := range messages {
				err = errors.Join(err, handlePlainly(base64.StdEncoding.DecodeString(m.Data)))
			}
		}
		return err
	}}
	kinesisKind = eventKind{"kinesis", onStream(message.Kinesis), kinesisEvent, func(event events.KinesisEvent) (err error) {
		for _, r := range event.Records {
			err = errors.Join(err, handlePlainly(r.Kinesis.Data, nil))
		}
		return err
	}}
	dynamoDBKind = eventKind{"dynamodb", onStream(message.DynamoDB), dynamoDBEvent, func(event events.DynamoDBEvent) (err error) {
		for _, r := range event.Records {
			var keys, o order
			err = errors.Join(err, attributevalue.UnmarshalMap(sdkItem(r.Change.Keys), &keys), attributevalue.UnmarshalMap(sdkItem(r.Change.NewImage), &o))
			itemsSeen.Add(int64(len(o.Items)))
		}
		return err
	}}
)

func onStream(source message.Source) settings.Consumer {
	return settings.Consumer{Stream: &settings.Stream{Source: source, Ordered: true}}
}

// sdkItem converts the types of attribute that an order has, as a plain function must.
func sdkItem(image map[string]events.DynamoDBAttributeValue) map[string]types.AttributeValue {
	item := make(map[string]types.AttributeValue, len(image))
	for name, value := range image {
		item[name] = sdkValue(value)
	}
	return item
}

func sdkValue(v events.DynamoDBAttributeValue) types.AttributeValue {
	switch v.DataType() {
	case events.DataTypeMap:
		return &types.AttributeValueMemberM{Value: sdkItem(v.Map())}
	case events.DataTypeList:
		list := &types.AttributeValueMemberL{}
		for _, element := range v.List() {
			list.Value = append(list.Value, sdkValue(element))
		}
		return list
	case events.DataTypeNumber:
		return &types.AttributeValueMemberN{Value: v.Number()}
	default:
		return &types.AttributeValueMemberS{Value: v.String()}
	}
}

func handlePlainly(body []byte, err error) error {
	var o order
	if err == nil {
		err = json.Unmarshal(body, &o)
	}
	itemsSeen.Add(int64(len(o.Items)))
	return err
}

func BenchmarkHealthyMessage(b *testing.B) {
	b.Run("sqs", func(b *testing.B) { compare(b, sqsKind, usual, startPowertools(b, ordersEvent())) })
	b.Run("kafka", func(b *testing.B) { compare(b, kafkaKind, usual, nil) })
	b.Run("rabbitmq", func(b *testing.B) { compare(b, rabbitMQKind, usual, nil) })
	b.Run("kinesis", func(b *testing.B) { compare(b, kinesisKind, usual, nil) })
	b.Run("dynamodb", func(b *testing.B) { compare(b, dynamoDBKind, usual, nil) })
}

func BenchmarkHealthyShapes(b *testing.B) {
	for _, kind := range []eventKind{sqsKind, kafkaKind, rabbitMQKind} {
		shapes := []shape{{1, bodyBytes, 1}, {1000, 100, 1000}, {10_000, 100, 10_000}, {4, 90_000, 4}, {4, 900_000, 4}}
		if kind.settings.Kafka != nil {
			shapes = append(shapes, shape{10_000, 100, 1})
		}
		for _, s := range shapes {
			b.Run(fmt.Sprintf("%s/records=%d,bytes=%d,keys=%d", kind.name, s.records, s.bodyBytes, s.keys), func(b *testing.B) { compare(b, kind, s, nil) })
		}
	}
}

// compare measures Siding, the plain loop and any Powertools in turns, so that all meet the same
// noise. Each ratio is the median of the turns' own ratios.
func compare(b *testing.B, kind eventKind, s shape, powertools func() float64) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	event, plain, siding := kind.event(s), lambda.NewHandler(kind.plain), consumerOf(b, kind.settings)
	figures := map[string][]float64{}
	note := func(unit string, value float64) { figures[unit] = append(figures[unit], value) }
	for b.Loop() {
		theirs, _ := perMessage(b, plain, event, s)
		undo := process.SpaceCollections(memoryMB)
		ours, allocated := perMessage(b, siding, event, s)
		undo()
		note("plain-µs/msg", theirs)
		note("siding-µs/msg", ours)
		note("siding-B/msg", allocated)
		note("siding/plain", ours/theirs)
		if powertools != nil {
			theirs = powertools()
			note("powertools-µs/msg", theirs)
			note("siding/powertools", ours/theirs)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// perMessage returns the microseconds of CPU that h spends on a message, and the bytes that it allocates.
func perMessage(b *testing.B, h lambda.Handler, event []byte, s shape) (microseconds, allocated float64) {
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	times := min(invocations*batchSize*bodyBytes/(s.records*max(s.bodyBytes, bodyBytes)), 10*invocations)
	messages := times * s.records
	itemsSeen.Store(0)
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := cpuTime(b)
	for range times {
		_, err := h.Invoke(ctx, event)
		require.NoError(b, err)
	}
	used := cpuTime(b) - began
	runtime.ReadMemStats(&after)
	require.EqualValues(b, messages*itemsIn(s.bodyBytes), itemsSeen.Load())
	return float64(used.Microseconds()) / float64(messages), float64(after.TotalAlloc-before.TotalAlloc) / float64(messages)
}

func consumerOf(b *testing.B, s settings.Consumer) lambda.Handler {
	handlerFor := adapt.Handler(consumer.Handler[order](func(_ context.Context, m consumer.Message[order]) error {
		itemsSeen.Add(int64(len(m.Body.Items)))
		return nil
	}))
	if s.Stream != nil && s.Stream.Source == message.DynamoDB {
		handlerFor = adapt.Handler(consumer.Handler[ddbstream.Change[order]](func(_ context.Context, m consumer.Message[ddbstream.Change[order]]) error {
			itemsSeen.Add(int64(len(m.Body.New.Items)))
			return nil
		}))
	}
	s.Name, s.Handling = "orders", settings.DefaultHandling()
	deps := awsdeps.Deps{Table: emptyTable{}, Now: time.Now, Output: io.Discard}
	return journaled{process.Assemble(s, deps, handlerFor(s.Handling), adapt.Options{}), mappedJournal(b)}
}

// mappedJournal returns a journal outside the heap, as a worker's is. On the heap its size would
// make garbage collections rarer than in a deployed function.
func mappedJournal(b *testing.B) *supervisor.Journal {
	memory, err := syscall.Mmap(-1, 0, int(unsafe.Sizeof(supervisor.Journal{})), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_SHARED)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, syscall.Munmap(memory)) })
	return (*supervisor.Journal)(unsafe.Pointer(&memory[0]))
}

// emptyTable is a ledger that has no rows and costs no CPU.
type emptyTable struct{ ledger.Table }

func (emptyTable) Get(context.Context, []ledger.Key) (map[ledger.Key]ledger.Row, error) {
	return nil, nil
}
func (emptyTable) List(context.Context, string, int) ([]ledger.Row, error) { return nil, nil }
func (emptyTable) Put(context.Context, []ledger.Row) error                 { return nil }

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
