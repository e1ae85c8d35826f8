package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/blobstore"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
)

// The timeouts are the defaults, as megabytes take a busy machine longer than the other stages allow.
const skippingStage = `
consumers:
  large: {handler: ./functions/drill, kafka: {topic: large, brokers: [localhost:9092], auth: none, start: earliest, partitions: 2}}
  old: {handler: ./functions/drill, kinesis: {shards: 1}}
`

func TestWhatLambdaSkipsIsALetterThatCanBeReplayed(t *testing.T) {
	t.Parallel()
	p, err := plan.Parse("local", "skipping.yaml", []byte(skippingStage))
	require.NoError(t, err)
	p.Consumers[1].Stream.MaxAge = -time.Hour // so every record is too old
	target, stack := Local(t, p)
	target.Sources = map[string]Source{"old": {Backlog: func(context.Context) (int, error) {
		records, _ := stack.StreamBacklog("old")
		return records, nil
	}}}
	testtool.Together(t, map[string]func(*testing.T){
		"too large for Kafka's mapping": func(t *testing.T) { oversizeRecord(on(t, target, "large")) },
		"too old for Kinesis's mapping": func(t *testing.T) { agedRecord(on(t, target, "old")) },
	})
}

func oversizeRecord(t *trial) {
	topic := t.consumer.Kafka
	client, err := kgo.NewClient(kgo.SeedBrokers(topic.Brokers...), kgo.ProducerBatchMaxBytes(8<<20), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, err)
	defer client.Close()
	before, large, after := t.drill(probe{Do: "ok"}), t.drill(probe{Do: "ok"}), t.drill(probe{Do: "ok"})
	large.body += strings.Repeat(" ", 5<<20)
	for _, p := range []*probe{before, large, after} {
		p.group = "one key"
		r, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: topic.Topic, Partition: 1, Key: []byte(p.group), Value: []byte(p.body)}).First()
		require.NoError(t, err)
		p.messageID = kafka.ClusterOf("", strings.Join(topic.Brokers, ",")).ID(kafka.Identity{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
		})
	}
	t.awaitLetter(large)
	t.expect(func(v checker) {
		l := v.archived(large, letter.Redriven, 0)
		assert.EqualValues(v, 1, l.Message.Origin.Kafka.Partition)
		assert.EqualValues(v, 1, l.Message.Origin.Kafka.Offset)
		assert.Contains(v, l.Error, "too large")
		assert.Len(v, v.letters, 1)
		v.handled(1, before, after)
	})
	require.NoError(t, t.replay(large))
}

func agedRecord(t *trial) {
	p := t.drill(probe{Do: "ok"})
	p.group = "one key"
	sent, err := t.operator().Send(t.Context(), t.consumer.Name, []ops.Outgoing{{Body: p.body, Key: p.group}})
	require.NoError(t, err)
	p.messageID = sent[0].ID
	t.awaitLetter(p)
	t.expect(func(v checker) { assert.Contains(v, v.archived(p, letter.Redriven, 0).Error, "for its age") })
	require.NoError(t, t.replay(p))

	// Erase says nothing of an imported object, and counts one that is still there.
	stage := t.operator()
	notes := func() string {
		planned, err := stage.PlanErase(t.Context(), ops.Filter{Consumer: t.consumer.Name, Key: p.group}, false)
		require.NoError(t, err)
		result, err := planned.Apply(t.Context(), "")
		require.NoError(t, err)
		return strings.Join(result.Notes, "\n")
	}
	assert.NotContains(t, notes(), stage.FailureBucket)
	require.NoError(t, blobstore.S3{API: t.s3, Bucket: stage.FailureBucket}.Put(t.Context(), "aws/lambda/left", []byte("{}")))
	assert.Contains(t, notes(), stage.FailureBucket)
}

// awaitLetter is needed as a consumer is idle, and so looks finished, while its record is on the way to the failure bucket.
func (t *trial) awaitLetter(p *probe) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		letters, err := t.readLetters(t.Context())
		require.NoError(c, err)
		assert.NotZero(c, letters[p.messageID].ID)
	}, maxWait, time.Second)
	t.sent()
}
