package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhatARateDerives(t *testing.T) {
	type derived struct {
		source, retries, batch int
		timeout                time.Duration
	}
	for _, c := range []struct {
		settings []string
		want     derived
	}{
		{[]string{"rate: 20/s"}, derived{4, 4, 10, 64 * time.Second}},
		{[]string{"rate: 1200/m"}, derived{4, 4, 10, 64 * time.Second}},
		{[]string{"rate: 2000/s"}, derived{400, 100, 10, 63 * time.Second}},
		{[]string{"rate: 20/s", "max_concurrency: 50"}, derived{50, 50, 10, 110 * time.Second}},
		{[]string{"rate: 20/s", "sqs: {fifo: true}"}, derived{40, 40, 10, 100 * time.Second}},
		{[]string{"rate: 2000/s", "reserved_concurrency: 50"}, derived{40, 10, 10, 61 * time.Second}},
		{[]string{"rate: 10/m"}, derived{2, 2, 2, 108 * time.Second}},
		{[]string{"rate: 1/s", "function_timeout: 1m"}, derived{2, 2, 6, time.Minute}},
		{[]string{"rate: 1/m"}, derived{2, 2, 1, 5 * time.Minute}},
		{[]string{"rate: 1/s", "batch_size: 500", "batch_handler: true"}, derived{2, 2, 500, 215 * time.Second}},
	} {
		got := consumer(t, c.settings...)
		assert.Equal(t, c.want, derived{got.SQS.Mapping.MaxConcurrency, got.RetryMapping.MaxConcurrency, got.SQS.Mapping.BatchSize, got.Function.Timeout}, c.settings)
		assert.Equal(t, c.want.source+c.want.retries, got.Handling.Rate.Invocations, c.settings)
		assert.LessOrEqual(t, got.RetryMapping.BatchSize, c.want.batch, c.settings)
	}
}

func TestARateCountsEveryMapping(t *testing.T) {
	ranked := consumer(t, "rate: 1/s", "priorities: {urgent: 20, normal: 8}")
	assert.Equal(t, 30, ranked.Handling.Rate.Invocations)
	assert.Equal(t, 2, ranked.SQS.Levels[0].Mapping.BatchSize)

	topic := consumer(t, "rate: 20/s", "kafka: {topic: events, brokers: [localhost:9092], auth: none, start: latest, partitions: 10}")
	assert.Equal(t, 50, topic.Handling.Rate.Invocations)
	assert.Equal(t, 24, topic.Kafka.Mapping.BatchSize)
	assert.LessOrEqual(t, topic.RetryMapping.BatchSize*topic.Pack, 24)
}

func TestRateRefusals(t *testing.T) {
	for _, r := range []refusal{
		{"rate: 20", "rate", "such as 20/s"},
		{"rate: 0/s", "rate", "such as 20/s"},
		{"rate: 0.5/s", "rate", "such as 20/s"},
		{"rate: 20/d", "rate", "such as 20/s"},
		{"rate: 10001/s", "rate", "at most 10000/s"},
		{"rate: 10/h", "rate", "each waits 24m for one run"},
		{"rate: 1/s\n    batch_size: 500", "rate", "lower batch_size to 216"},
		{"rate: 1/s\n    batch_size: 500", "rate", "set batch_handler: true"},
		{"rate: 1/s\n    batch_size: 10\n    function_timeout: 1m", "rate", "has 24s for 10"},
		{"rate: 1/s\n    kafka: {topic: events, brokers: [localhost:9092], auth: none, start: latest}", "rate", "needs consumers.a.kafka.partitions"},
		{"rate: 1/s\n    kinesis: {shards: 2}", "rate", "cannot be set"},
		{"batch_handler: true", "batch_handler", "there is no rate"},
	} {
		r.check(t, withConsumer(r.text), 4, "consumers.a."+r.field)
	}
}
