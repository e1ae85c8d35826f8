// Package queues_test runs consumers against the limits of their SQS queues: receives, message size
// and the formats that a release can read.
package queues_test

import (
	"context"
	"io"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	fifo         = "sqs: {fifo: true}"
	orderedKafka = "kafka: {topic: orders, start: earliest, brokers: ['127.0.0.1:9092'], auth: none, ordered: true}"
)

type raw = consumer.Message[[]byte]

type fixture struct {
	*memstack.Consumer
	t *testing.T
}

func start(t *testing.T, stage string, handle func(raw) error) fixture {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+stage+"}}"))
	require.NoError(t, err)
	handler := consumer.Handler[[]byte](func(_ context.Context, m raw) error { return handle(m) })
	c, err := memstack.New(p, p.Consumers[0], adapt.Handler(handler), io.Discard)
	require.NoError(t, err)
	return fixture{c, t}
}

func (f fixture) publish(key string, bodies ...string) {
	f.t.Helper()
	for _, body := range bodies {
		_, err := f.Publish(message.Message{Key: key, Body: body})
		require.NoError(f.t, err)
	}
}

// drain runs until nothing is pending, and returns the archive's letters.
func (f fixture) drain() []letter.Letter {
	f.t.Helper()
	require.NoError(f.t, f.Drain(f.t.Context()))
	letters, err := f.Letters()
	require.NoError(f.t, err)
	return letters
}

// shrink sets the queues' size limit to 256 KiB, as an update that omits it does.
func (f fixture) shrink(queues ...settings.Queue) {
	f.t.Helper()
	for _, q := range queues {
		in := &sqs.SetQueueAttributesInput{QueueUrl: &q.URL, Attributes: map[string]string{"MaximumMessageSize": "262144"}}
		_, err := f.SQS.Client().SetQueueAttributes(f.t.Context(), in)
		require.NoError(f.t, err)
	}
}
