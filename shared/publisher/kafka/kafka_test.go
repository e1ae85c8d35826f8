package kafka_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	kafkasource "github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/settings"
)

// send publishes to a new topic of one partition, whose broker takes batches of
// up to limit bytes. It also returns the ID of each offset.
func send(t *testing.T, limit int, messages ...publisher.Message) (results []publisher.Result, idAt func(offset int) string) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "log"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": strconv.Itoa(limit)}))
	require.NoError(t, err)
	defer cluster.Close()
	topic := settings.KafkaTopic{Topic: "log", Brokers: cluster.ListenAddrs(), Auth: settings.KafkaNone}
	p := publisher.New(aws.Config{}, settings.Targets{ByName: map[string]settings.Target{"c": {Kafka: &topic}}}, kafka.Driver)
	defer p.Close()
	results, err = p.PublishBatch(t.Context(), "c", messages)
	require.NoError(t, err)

	reader, err := kgo.NewClient(kgo.SeedBrokers(topic.Brokers...), kgo.ConsumeTopics("log"))
	require.NoError(t, err)
	defer reader.Close()
	var stored []*kgo.Record
	for _, result := range results {
		if result.Err == nil {
			fetched := reader.PollRecords(t.Context(), 1)
			require.NoError(t, fetched.Err())
			stored = append(stored, fetched.Records()...)
		}
	}
	return results, func(offset int) string {
		r := stored[offset]
		return kafkasource.ClusterOf("", topic.Brokers[0]).ID(kafkasource.Identity{
			Topic: "log", Offset: int64(offset), Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
		})
	}
}

// noise returns a message that does not compress.
func noise(key string, size int) publisher.Message {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return publisher.Message{Key: key, Body: string(body)}
}

func TestABrokersRefusalFailsOnlyTheLargeMessageAndItsKey(t *testing.T) {
	for limit, large := range map[int]int{1 << 20: 2 << 20, 10_000: 20_000} {
		results, idAt := send(t, limit, noise("a", 10), noise("a", large), noise("b", 10), noise("a", 10), noise("", large), noise("", 10))
		assert.Equal(t, publisher.Result{ID: idAt(0)}, results[0])
		require.ErrorIs(t, results[1].Err, publisher.ErrTooLarge)
		assert.Equal(t, publisher.Result{ID: idAt(1)}, results[2])
		assert.Equal(t, publisher.Result{Err: publisher.ErrNotSent}, results[3])
		require.ErrorIs(t, results[4].Err, publisher.ErrTooLarge)
		assert.Equal(t, publisher.Result{ID: idAt(2)}, results[5])
	}
}

func TestMessagesThatFitAloneAllArriveInOrder(t *testing.T) {
	for limit, size := range map[int]int{10_000: 9000, 1 << 20: 300_000, 5 << 20: publisher.MaxBrokerBytes - 1} {
		results, idAt := send(t, limit, noise("k", size), noise("k", size-1), noise("k", 1), noise("k", size/2), noise("k", size))
		for offset, result := range results {
			assert.Equal(t, publisher.Result{ID: idAt(offset)}, result, "limit %d", limit)
		}
	}
}

func TestABatchOfManyRoundsKeepsItsOrderAndIDs(t *testing.T) {
	messages := make([]publisher.Message, 3000)
	for i := range messages {
		messages[i] = publisher.Message{Key: strconv.Itoa(i % 7), Body: strings.Repeat("x", i)}
	}
	results, idAt := send(t, 1<<20, messages...)
	for offset, result := range results {
		require.Equal(t, publisher.Result{ID: idAt(offset)}, result)
	}
}
