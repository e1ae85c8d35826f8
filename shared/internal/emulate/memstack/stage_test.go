package memstack_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const (
	kafka  = "batch_size: 1, kafka: {topic: orders, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1}"
	rabbit = "rabbitmq: {queue: q, broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}"
)

// fixture is a consumer whose handler succeeds, with each run's body.
type fixture struct {
	*memstack.Consumer
	t      *testing.T
	bodies []string
}

func start(t *testing.T, source string) *fixture {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+source+"}}"))
	require.NoError(t, err)
	f := &fixture{t: t}
	f.Consumer, err = memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(_ context.Context, m consumer.Message[[]byte]) error {
		f.bodies = append(f.bodies, m.Raw)
		return nil
	})), io.Discard)
	require.NoError(t, err)
	return f
}

// run publishes each body and drains.
func (f *fixture) run(bodies ...string) {
	f.t.Helper()
	for _, body := range bodies {
		_, err := f.Publish(message.Message{Body: body})
		require.NoError(f.t, err)
	}
	require.NoError(f.t, f.Drain(f.t.Context()))
}

func TestRecordTooBigForAnEventIsSkipped(t *testing.T) {
	unwatched := strings.Replace(kafka, "partitions", "watch_oversize: false, partitions", 1)
	for source, want := range map[string]int{kafka: 1, unwatched: 0, rabbit: 0} {
		f := start(t, source)
		f.run(strings.Repeat("x", 5<<20), "next")
		letters, err := f.Letters()
		require.NoError(t, err)
		assert.Equal(t, want, len(letters))
		assert.Equal(t, []string{"next"}, f.bodies)
		assert.Len(t, f.Skipped(), 1-want)
		assert.Zero(t, f.Backlog())
	}
}

func TestLatencyAndDiscardedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stage := memstack.NewStage(&plan.Plan{}, memstack.Options{Output: io.Discard, Latency: 20 * time.Millisecond, DiscardCalls: true})
		start := time.Now()
		require.NoError(t, stage.Bucket.Put(memstack.NewProcess().Own(t.Context()), "k", nil))
		assert.Equal(t, 20*time.Millisecond, time.Since(start))
		assert.Empty(t, stage.Calls())
	})
}
