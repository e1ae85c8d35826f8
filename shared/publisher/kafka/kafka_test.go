package kafka_test

import (
	"math/rand/v2"
	"slices"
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

// send publishes to a new topic, whose broker takes batches of up to limit bytes. It also returns the
// ID of each record that a reader then gets, in the order that it gets them.
func send(t *testing.T, partitions int32, limit int, messages ...publisher.Message) (results []publisher.Result, stored []string) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "log"),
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
	for _, result := range results {
		if result.Err == nil {
			fetched := reader.PollRecords(t.Context(), 1)
			require.NoError(t, fetched.Err())
			r := fetched.Records()[0]
			stored = append(stored, kafkasource.ClusterOf("", topic.Brokers[0]).ID(kafkasource.Identity{
				Topic: "log", Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
			}))
		}
	}
	return results, stored
}

// noise returns a message that does not compress.
func noise(key string, size int) publisher.Message {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return publisher.Message{Key: key, Body: string(body)}
}

func TestABrokersRefusalFailsOnlyTheLargeMessageAndItsKey(t *testing.T) {
	for limit, large := range map[int]int{1 << 20: 2 << 20, 10_000: 20_000} {
		results, stored := send(t, 1, limit, noise("a", 10), noise("a", large), noise("b", 10), noise("a", 10), noise("", large), noise("", 10))
		assert.Equal(t, publisher.Result{ID: stored[0]}, results[0])
		require.ErrorIs(t, results[1].Err, publisher.ErrTooLarge)
		assert.Equal(t, publisher.Result{ID: stored[1]}, results[2])
		assert.Equal(t, publisher.Result{Err: publisher.ErrNotSent}, results[3])
		require.ErrorIs(t, results[4].Err, publisher.ErrTooLarge)
		assert.Equal(t, publisher.Result{ID: stored[2]}, results[5])
	}
}

func TestMessagesThatFitAloneAllArriveInOrder(t *testing.T) {
	for limit, size := range map[int]int{10_000: 9000, 1 << 20: 300_000, 5 << 20: publisher.MaxBrokerBytes - 1} {
		results, stored := send(t, 1, limit, noise("k", size), noise("k", size-1), noise("k", 1), noise("k", size/2), noise("k", size))
		for offset, result := range results {
			assert.Equal(t, publisher.Result{ID: stored[offset]}, result, "limit %d", limit)
		}
	}
}

func TestABatchOfManyRoundsKeepsItsOrderAndIDs(t *testing.T) {
	messages := make([]publisher.Message, 3000)
	for i := range messages {
		messages[i] = publisher.Message{Key: strconv.Itoa(i % 7), Body: strings.Repeat("x", i)}
	}
	results, stored := send(t, 1, 1<<20, messages...)
	for offset, result := range results {
		require.Equal(t, publisher.Result{ID: stored[offset]}, result)
	}
}

func TestOnManyPartitionsAKeyKeepsItsOrderAndStopsAtARefusal(t *testing.T) {
	const limit, keys = 500_000, 9
	random := rand.New(rand.NewPCG(1, 2))
	messages := make([]publisher.Message, 200)
	for i := range messages {
		messages[i] = noise(strconv.Itoa(random.IntN(keys)), random.IntN(100_000))
	}
	messages[60], messages[130] = noise("1", limit), noise("2", limit)
	results, stored := send(t, 5, limit, messages...)

	stopped, readAt := map[string]bool{}, map[string]int{}
	for i, m := range messages {
		switch {
		case stopped[m.Key]:
			require.Equal(t, publisher.Result{Err: publisher.ErrNotSent}, results[i])
		case len(m.Body) == limit:
			require.ErrorIs(t, results[i].Err, publisher.ErrTooLarge)
			stopped[m.Key] = true
		default:
			require.NoError(t, results[i].Err)
			at := slices.Index(stored, results[i].ID) + 1
			require.Greater(t, at, readAt[m.Key], "message %d", i)
			readAt[m.Key] = at
		}
	}
}
