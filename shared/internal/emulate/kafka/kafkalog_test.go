package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestAGroupStartsAtItsCommitOrElseWhereTheStageSays(t *testing.T) {
	cluster, err := fakekafka.Embedded()
	require.NoError(t, err)
	defer cluster.Close()
	open := func(group string, start plan.KafkaStart) *fakekafka.Log {
		source := plan.KafkaSource{KafkaTopic: settings.KafkaTopic{Topic: "orders", GroupID: group}, Partitions: 1, Start: start}
		log, err := fakekafka.Open(t.Context(), cluster.ListenAddrs(), source)
		require.NoError(t, err)
		t.Cleanup(log.Close)
		return log
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	defer producer.Close()
	now := time.Now()
	produce := func(age time.Duration) {
		require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: now.Add(-age)}).FirstErr())
	}

	creator := open("resumed", plan.KafkaStart{})
	for _, age := range []time.Duration{3 * time.Hour, 2 * time.Hour, time.Hour} {
		produce(age)
	}
	require.NoError(t, creator.Commit(t.Context(), map[int32]int64{0: 1}))
	logs := []*fakekafka.Log{
		open("earliest", plan.KafkaStart{}),
		open("resumed", plan.KafkaStart{Latest: true}),
		open("timed", plan.KafkaStart{At: now.Add(-90 * time.Minute)}),
		open("latest", plan.KafkaStart{Latest: true}),
	}
	produce(0)
	for want, log := range logs {
		records, err := log.Fetch(t.Context(), time.Minute)
		require.NoError(t, err)
		require.NotEmpty(t, records)
		assert.EqualValues(t, want, records[0].Offset)
	}
}
