package poller_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// topic is a poller with its log, and a function that notes each batch.
type topic struct {
	poller.Kafka
	t *testing.T
	// answers are the function's, one for each batch. "fail" is an error.
	answers []string

	arrivals  chan []poller.Record
	ends      map[int32]int64
	committed map[int32]int64
	commitErr error

	mu      sync.Mutex
	batches []string
	times   []time.Duration
}

func newTopic(t *testing.T, batchSize int, provisioned bool, answers ...string) *topic {
	k := &topic{t: t, answers: answers, arrivals: make(chan []poller.Record, 10), ends: map[int32]int64{}, committed: map[int32]int64{}}
	start := time.Now()
	k.Kafka = poller.Kafka{Log: k, Topic: "t", BootstrapServers: "b:9092", Mapping: poller.Mapping{BatchSize: batchSize}, Provisioned: provisioned}
	k.Invoke = func(_ context.Context, payload []byte) ([]byte, error) {
		var event events.KafkaEvent
		assert.NoError(t, json.Unmarshal(payload, &event))
		assert.LessOrEqual(t, len(payload), poller.MaxEventBytes)
		var names []string
		for _, stream := range slices.Sorted(maps.Keys(event.Records)) {
			for _, r := range event.Records[stream] {
				names = append(names, fmt.Sprint(r.Partition, ":", r.Offset))
			}
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.batches, k.times = append(k.batches, strings.Join(names, " ")), append(k.times, time.Since(start))
		switch n := len(k.batches) - 1; {
		case n >= len(k.answers):
			return nil, nil
		case k.answers[n] == "fail":
			return nil, assert.AnError
		default:
			return []byte(k.answers[n]), nil
		}
	}
	return k
}

func (k *topic) Fetch(ctx context.Context, wait time.Duration) ([]poller.Record, error) {
	if len(k.arrivals) > 0 {
		return <-k.arrivals, nil
	}
	select {
	case records := <-k.arrivals:
		return records, nil
	case <-ctx.Done():
	case <-time.After(wait):
	}
	return nil, nil
}

func (k *topic) Commit(_ context.Context, next map[int32]int64) error {
	if k.commitErr == nil {
		maps.Copy(k.committed, next)
	}
	return k.commitErr
}

// produce adds a record of the given size to each partition named.
func (k *topic) produce(size int, partitions ...int32) {
	var records []poller.Record
	for _, p := range partitions {
		records = append(records, poller.Record{Partition: p, Offset: k.ends[p], Value: make([]byte, size)})
		k.ends[p]++
	}
	k.arrivals <- records
}

func (k *topic) step() error {
	_, err := k.Step(k.t.Context())
	return err
}

func (k *topic) runFor(d time.Duration) {
	ctx, cancel := context.WithTimeout(k.t.Context(), d)
	defer cancel()
	k.Run(ctx)
}

func listing(identifier string) string {
	return `{"batchItemFailures":[{"itemIdentifier":` + identifier + `}]}`
}

func TestKafkaEventIsLambdas(t *testing.T) {
	const records = `"bootstrapServers":"b:9092", "records":{"t-2":[
		{"topic":"t", "partition":2, "offset":5, "timestamp":7, "timestampType":"CREATE_TIME", "key":"/w==", "value":"",
		 "headers":[{"a":[-23,1]}, {}, {"a":[]}]},
		{"topic":"t", "partition":2, "offset":6, "timestamp":0, "timestampType":"LOG_APPEND_TIME", "key":"", "value":null, "headers":[]},
		{"topic":"t", "partition":2, "offset":7, "timestamp":0, "timestampType":"CREATE_TIME", "headers":[]}]}}`
	for arn, start := range map[string]string{"": `{"eventSource":"SelfManagedKafka",`, "arn:c": `{"eventSource":"aws:kafka", "eventSourceArn":"arn:c",`} {
		k := newTopic(t, 0, false)
		k.ClusterARN = arn
		k.Invoke = func(_ context.Context, event []byte) ([]byte, error) {
			assert.JSONEq(t, start+records, string(event))
			return nil, nil
		}
		k.arrivals <- []poller.Record{
			{Partition: 2, Offset: 5, Timestamp: 7, Key: []byte{255}, Value: []byte{}, Headers: []poller.Header{{Key: "a", Value: []byte{0xe9, 1}}, {Key: "null"}, {Key: "a", Value: []byte{}}}},
			{Partition: 2, Offset: 6, LogAppendTime: true, Key: []byte{}},
			{Partition: 2, Offset: 7},
		}
		require.NoError(t, k.step())
		assert.Equal(t, map[int32]int64{2: 8}, k.committed)
	}
}

func TestKafkaRetriesAFailedBatchBeforeReadingOn(t *testing.T) {
	for _, provisioned := range []bool{false, true} {
		k := newTopic(t, 3, provisioned, "fail")
		k.produce(1, 0, 0, 0, 1)
		require.ErrorIs(t, k.step(), poller.ErrInvoke)
		assert.Empty(t, k.committed)
		require.NoError(t, k.step())
		assert.Equal(t, map[int32]int64{0: 2, 1: 1}, k.committed)
		require.NoError(t, k.step())
		require.NoError(t, k.step(), "an empty topic is no invocation")
		assert.Equal(t, []string{"0:0 0:1 1:0", "0:0 0:1 1:0", "0:2"}, k.batches)
		assert.Equal(t, k.ends, k.committed)
	}
}

func TestKafkaOnDemandCommitsWhatAResponseLists(t *testing.T) {
	k := newTopic(t, 0, false, listing(`{"partition":"t-0","offset":0}`))
	k.produce(1, 0, 0)
	require.NoError(t, k.step())
	require.NoError(t, k.step())
	assert.Len(t, k.batches, 1)
	assert.Equal(t, k.ends, k.committed)
}

func TestKafkaProvisionedRetriesOnlyWhatIsListedAndNotFirst(t *testing.T) {
	k := newTopic(t, 3, true, listing(`{"partition":"t-0","offset":1}`))
	k.produce(1, slices.Repeat([]int32{0}, 7)...)
	for _, committed := range []int64{1, 1, 7} {
		require.NoError(t, k.step())
		assert.Equal(t, committed, k.committed[0])
	}
	assert.Equal(t, []string{"0:0 0:1 0:2", "0:3 0:4 0:5", "0:1 0:6"}, k.batches)
}

func TestKafkaProvisionedFailsTheBatchForABadResponse(t *testing.T) {
	for _, identifier := range []string{
		`"t-0"`, `null`, `{"partition":0,"offset":0}`, `{"partition":"t-0","offset":"0"}`, `{"partition":"t-0"}`,
		`{"partition":"t-0","offset":null}`, `{"partition":"t-0","offset":9}`, `{"partition":"t-1","offset":0}`, `{"Partition":"t-0","Offset":0}`, `{`,
	} {
		k := newTopic(t, 0, true, listing(identifier))
		k.produce(1, 0, 0)
		require.ErrorIs(t, k.step(), poller.ErrBadResponse, identifier)
		assert.Empty(t, k.committed)
		require.NoError(t, k.step())
		assert.Equal(t, []string{"0:0 0:1", "0:0 0:1"}, k.batches)
	}
}

func TestKafkaCommitsLaterWhatItCouldNot(t *testing.T) {
	k := newTopic(t, 0, false)
	k.produce(1, 0)
	k.commitErr = assert.AnError
	require.ErrorIs(t, k.step(), assert.AnError)
	k.commitErr = nil
	require.NoError(t, k.step())
	assert.Len(t, k.batches, 1)
	assert.Equal(t, k.ends, k.committed)
}

func TestKafkaBatchClosesAtSixMegabytes(t *testing.T) {
	t.Parallel()
	k := newTopic(t, 0, false)
	k.produce(5<<20, 0)
	k.produce(2<<20, 0, 0, 0)
	require.ErrorIs(t, k.step(), poller.ErrTooLarge)
	require.NoError(t, k.step())
	require.NoError(t, k.step())
	assert.Equal(t, []string{"0:1 0:2", "0:3"}, k.batches)
	assert.Equal(t, k.ends, k.committed)
}

func TestKafkaRunWaitsForItsWindowAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, errs := newTopic(t, 2, false, "", "fail", "fail"), 0
		k.OnError = func(error) { errs++ }
		k.produce(1, 0, 0, 0)
		k.runFor(time.Minute)
		const ms = time.Millisecond
		assert.Equal(t, []string{"0:0 0:1", "0:2", "0:2", "0:2"}, k.batches)
		assert.Equal(t, []time.Duration{0, 500 * ms, 550 * ms, 650 * ms}, k.times)
		assert.Equal(t, 2, errs)
		assert.Equal(t, k.ends, k.committed)
	})
}

func TestKafkaRunKeepsWhatItReadThroughAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newTopic(t, 0, false)
		k.Switch = &poller.Switch{}
		k.produce(1, 0)
		time.AfterFunc(100*time.Millisecond, func() { k.Switch.Set(false) })
		time.AfterFunc(10*time.Second, func() { k.Switch.Set(true) })
		k.runFor(time.Minute)
		assert.Equal(t, []time.Duration{10500 * time.Millisecond}, k.times)
		assert.Equal(t, k.ends, k.committed)
	})
}
