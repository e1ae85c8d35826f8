package archiver_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/lambdas/archiver"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	orders    = "kafka: {topic: orders, brokers: [b:9092, a:9092], auth: none, start: earliest, partitions: 1"
	tableARN  = "arn:aws:dynamodb:us-east-1:111122223333:table/users/stream/2026-12-01T00:00:00.000"
	objectKey = "aws/lambda/mapping/object"
)

// rig is a stage whose handlers succeed. The embedded consumer is its first.
type rig struct {
	*memstack.Consumer
	t      *testing.T
	output bytes.Buffer
	mu     sync.Mutex
	ran    []string
}

func newRig(t *testing.T, consumers ...string) *rig {
	t.Helper()
	text := "consumers:\n"
	for i, c := range consumers {
		text += fmt.Sprintf("  c%d: {handler: ./c, %s}\n", i, c)
	}
	p, err := plan.Parse("test", "test.yaml", []byte(text))
	require.NoError(t, err)
	r := &rig{t: t}
	stage := memstack.NewStage(p, memstack.Options{Output: &r.output})
	for i, c := range p.Consumers {
		added, err := stage.Add(c, adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ran = append(r.ran, m.ID)
			return nil
		})))
		require.NoError(t, err)
		if i == 0 {
			r.Consumer = added
		}
	}
	return r
}

func (r *rig) publish(body string) string {
	id, err := r.Publish(message.Message{Key: "k", Body: body})
	require.NoError(r.t, err)
	return id
}

// drain returns every letter that is then in the archive.
func (r *rig) drain() []letter.Letter {
	require.NoError(r.t, r.Drain(r.t.Context()))
	letters, err := r.Letters()
	require.NoError(r.t, err)
	return letters
}

// take imports an object, as if Lambda had written it.
func (r *rig) take(object string) []letter.Letter {
	require.NoError(r.t, r.Failures.Put(r.t.Context(), objectKey, []byte(object)))
	r.ImportFailures(r.t.Context())
	return r.drain()
}

func TestRecordsThatAgeOutAreLettersThatCanBeReplayed(t *testing.T) {
	for source, body := range map[string]string{
		"kinesis: {shards: 1}":                   "a body",
		"dynamodb: {stream: '" + tableARN + "'}": `{"Keys":{"id":{"S":"k"}},"NewImage":{"id":{"S":"k"}}}`,
	} {
		r := newRig(t, "strict_order: true, "+source)
		old := []string{r.publish(body), r.publish(body)}
		r.Advance(19 * time.Hour)
		fresh := r.publish(body)

		letters := r.drain()
		require.Len(t, letters, 2, source)
		assert.Equal(t, []string{fresh}, r.ran)
		assert.Empty(t, r.Failures.Objects(""))
		assert.Contains(t, r.output.String(), `"DeadLettered":2`)
		var replays []handoff.Envelope
		for i, l := range letters {
			assert.Equal(t, old[i], l.ID, "a record has the id that the handler would have seen")
			assert.Equal(t, letter.Redriven, l.Reason)
			assert.Contains(t, l.Error, "for its age")
			replays = append(replays, handoff.Envelope{Born: r.Now(), Message: l.Message, Replay: 1})
		}

		later := r.publish(body)
		r.drain()
		assert.Equal(t, []string{fresh, later}, r.ran, "the key is neither locked nor blocked")
		assert.Equal(t, []error{nil, nil}, r.Sender().SendEnvelopes(t.Context(), replays, r.Now()))
		assert.Len(t, r.drain(), 2)
		assert.Equal(t, old, r.ran[2:])
	}
}

func TestAKinesisRecordThatIsTooLargeIsALetter(t *testing.T) {
	r := newRig(t, "kinesis: {shards: 1}")
	large, next := r.publish(strings.Repeat("x", 5<<20)), r.publish("next")
	letters := r.drain()
	require.Len(t, letters, 1)
	assert.Equal(t, []any{large, 5 << 20}, []any{letters[0].ID, len(letters[0].Message.Body)})
	assert.Equal(t, []string{next}, r.ran)
	assert.Empty(t, r.Skipped())
}

func TestAnImportThatStopsCarriesOnFromThere(t *testing.T) {
	const records = 450
	r := newRig(t, "batch_size: 1000, kinesis: {shards: 1, ordered: false}")
	for i := range records {
		r.publish(fmt.Sprint(i))
	}
	r.Advance(19 * time.Hour)
	var sends atomic.Int64
	r.Fault = func(c memstack.Call) fakesqs.Fault {
		if c.Action == "SendMessageBatch" && sends.Add(1) > 20 {
			return fakesqs.Fault{Fail: true}
		}
		return fakesqs.Fault{}
	}
	assert.Len(t, r.drain(), 200)
	assert.Len(t, r.Failures.Objects(""), 1)
	assert.Contains(t, r.output.String(), `"ImportFailed":1`)

	// The schedule finds the object. Its summaries need S3 itself, and fail here.
	r.Fault = nil
	a := archiver.New(settings.Archiver{Stage: r.Settings.Stage}, r.Deps)
	a.Failures, a.Consumers = r.Failures, func(context.Context) ([]settings.DeployedConsumer, error) {
		return []settings.DeployedConsumer{{Name: "c0", Function: "siding-test-c0", Queues: r.Settings.Queues}}, nil
	}
	_, _ = a.Invoke(t.Context(), []byte(`{"summarize":true}`))
	assert.Empty(t, r.Failures.Objects(""))
	ids := map[string]bool{}
	letters := r.drain()
	for _, l := range letters {
		ids[l.ID] = true
	}
	assert.Len(t, letters, records)
	assert.Len(t, ids, records)
}

// watched returns what the watcher's mapping writes for records of partition 3 of topic orders, from offset 7.
func watched(condition string, values ...string) string {
	var records []map[string]any
	for i, v := range values {
		records = append(records, map[string]any{"topic": "orders", "partition": 3, "offset": 7 + i, "value": v})
	}
	object := map[string]any{
		"requestContext": map[string]string{"functionArn": "arn:aws:lambda:us-east-1:1:function:siding-test-kafka_watcher", "condition": condition},
		"timestamp":      "2026-12-01T00:38:06.021Z",
		"KafkaBatchInfo": json.RawMessage(`{"bootstrapServers":"a:9092,b:9092","recordsInfo":{"orders-3":{"firstRecordOffset":"7","lastRecordOffset":"7"}}}`),
	}
	if len(values) > 0 {
		event, _ := json.Marshal(map[string]any{"eventSource": "SelfManagedKafka", "bootstrapServers": "a:9092,b:9092", "records": map[string]any{"orders-3": records}})
		object["payload"] = string(event)
	}
	text, _ := json.Marshal(object)
	return string(text)
}

const tooLarge = "MaximumPayloadSizeExceeded"

func TestEachWatchingConsumerOfTheTopicGetsALetter(t *testing.T) {
	r := newRig(t, orders+"}", orders+", ordered: false}", orders+", watch_oversize: false}",
		strings.Replace(orders, "b:9092", "elsewhere:9092", 1)+"}", strings.Replace(orders, "orders", "other", 1)+"}", "")
	var got []string
	for _, l := range r.take(watched(tooLarge, "Ym9keQ==")) {
		got = append(got, fmt.Sprintln(l.Consumer, l.Message.Origin.Kafka.Partition, l.Message.Origin.Kafka.Offset, l.Message.Body, l.FailedAt.Format(time.DateOnly)))
	}
	assert.Equal(t, []string{"c0 3 7 body 2026-12-01\n", "c1 3 7 body 2026-12-01\n"}, got)
}

func TestOnlyTheOversizeRecordOfAWatchedBatchIsALetter(t *testing.T) {
	letters := newRig(t, orders+"}").take(watched(tooLarge, "YQ==", base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("x"), 4_600_000)), "Yg=="))
	require.Len(t, letters, 1)
	assert.EqualValues(t, 8, letters[0].Message.Origin.Kafka.Offset)
	assert.Equal(t, 4_600_000, len(letters[0].Message.Body))
}

func TestTheWatchersOwnFailureMakesNoLetter(t *testing.T) {
	r := newRig(t, orders+"}")
	assert.Empty(t, r.take(watched("RetryAttemptsExhausted", "YQ==")))
	assert.Empty(t, r.Failures.Objects(""))
}

func TestADamagedRecordIsALetterToo(t *testing.T) {
	letters := newRig(t, orders+"}").take(watched(tooLarge, "not base64!"))
	require.Len(t, letters, 1)
	assert.Equal(t, "not base64!", letters[0].Message.Body)
}

const kinesisPointer = `{"requestContext":{"functionArn":"arn:aws:lambda:us-east-1:1:function:siding-test-c0:$LATEST","condition":"MaximumPayloadSizeExceeded"},
	"KinesisBatchInfo":{"shardId":"shardId-1","startSequenceNumber":"41","endSequenceNumber":"49"}}`

func TestAnObjectWithoutItsRecordsGivesALetterThatSaysWhereTheyAre(t *testing.T) {
	letters := newRig(t, orders+"}").take(watched(tooLarge))
	require.Len(t, letters, 1)
	assert.Equal(t, message.KafkaOrigin{Topic: "orders", Partition: 3, Offset: 7, BootstrapServers: "a:9092,b:9092"}, letters[0].Message.Origin.Kafka)
	assert.Contains(t, letters[0].MessageLost, "orders-3 from 7 to 7")

	letters = newRig(t, "kinesis: {shards: 1}").take(kinesisPointer)
	require.Len(t, letters, 1)
	assert.Contains(t, letters[0].MessageLost, "shardId-1 from 41 to 49")
}

func TestAnObjectThatCannotBeImportedStaysAndIsCounted(t *testing.T) {
	for object, want := range map[string]string{
		`secret`: "not a record of Lambda's",
		strings.Replace(kinesisPointer, `"Kin`, `"payload":"secret","Kin`, 1): "its payload cannot be read",
		strings.Replace(kinesisPointer, "c0", "removed", 1):                   "no consumer of the stage reads",
	} {
		r := newRig(t, "kinesis: {shards: 1}")
		assert.Empty(t, r.take(object))
		assert.Equal(t, map[string][]byte{objectKey: []byte(object)}, r.Failures.Objects(""))
		assert.Contains(t, r.output.String(), want)
		assert.Contains(t, r.output.String(), `"ImportFailed":1`)
		assert.NotContains(t, r.output.String(), "secret")
	}
}

func FuzzFailureObject(f *testing.F) {
	for _, seed := range []string{watched(tooLarge), watched(tooLarge, "YQ==", "Yg=="), kinesisPointer, `{"requestContext":{"functionArn":"f"},"sidingImported":-1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, object []byte) {
		for _, l := range archiver.LettersOfFailure(object) {
			require.NoError(t, l.Check())
		}
	})
}
