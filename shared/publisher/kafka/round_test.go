package kafka

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/publisher"
)

func TestARoundEndsWhenAPartitionOrTheClientsBatchIsFull(t *testing.T) {
	messages := func(size int, keys ...string) (all []publisher.Outgoing) {
		body := strings.Repeat("x", size)
		for _, key := range keys {
			all = append(all, publisher.Outgoing{Key: key, Body: body})
		}
		return all
	}
	const many = 1000 // so many partitions that these keys share none
	for name, c := range map[string]struct {
		messages         []publisher.Outgoing
		partitions, want int
	}{
		"one partition":           {messages(400_000, "a", "b", "c"), 1, 2},
		"a partition each":        {messages(900_000, "a", "b", "c"), many, 3},
		"a key again":             {messages(900_000, "a", "b", "a"), many, 2},
		"no key":                  {messages(400_000, "a", "b", "", ""), many, 3},
		"over the client's batch": {messages(900_000, "a", "b", "c", "d", "e"), many, 4},
		"the largest message":     {messages(publisher.MaxBrokerBytes, "", ""), many, 1},
	} {
		assert.Equal(t, c.want, roundLength(c.messages, c.partitions), name)
	}
}

func TestRoundsExpectThePartitionsThatTheClientChooses(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(7, "log"))
	require.NoError(t, err)
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("log"))
	require.NoError(t, err)
	defer client.Close()
	assert.Equal(t, 1, partitionCount(client, "log"))

	records := make([]*kgo.Record, 30)
	for i := range records {
		records[i] = kgo.KeyStringRecord(strconv.Itoa(i), "")
	}
	require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	require.Equal(t, 7, partitionCount(client, "log"))
	body := strings.Repeat("x", 900_000)
	for _, r := range records {
		pair := []publisher.Outgoing{{Key: string(records[0].Key), Body: body}, {Key: string(r.Key), Body: body}}
		assert.Equal(t, r.Partition == records[0].Partition, roundLength(pair, 7) == 1, "key %s", r.Key)
	}
}
