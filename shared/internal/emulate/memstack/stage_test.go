package memstack_test

import (
	"context"
	"io"
	"io/fs"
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

// fixture is a consumer whose handler succeeds, with each run's body and process.
type fixture struct {
	*memstack.Consumer
	t         *testing.T
	function  string
	bodies    []string
	processes []*memstack.Process
}

func start(t *testing.T, source string) *fixture {
	t.Helper()
	p, err := plan.Parse("test", "test.yaml", []byte("consumers: {c: {handler: ./c, "+source+"}}"))
	require.NoError(t, err)
	f := &fixture{t: t, function: p.Consumers[0].Function.Name}
	f.Consumer, err = memstack.New(p, p.Consumers[0], adapt.Handler(consumer.Handler[[]byte](func(ctx context.Context, m consumer.Message[[]byte]) error {
		f.bodies, f.processes = append(f.bodies, m.Raw), append(f.processes, memstack.ProcessOf(ctx))
		return nil
	})), io.Discard)
	require.NoError(t, err)
	return f
}

// run publishes each body and drains, and returns the last ID.
func (f *fixture) run(bodies ...string) (id string) {
	f.t.Helper()
	for _, body := range bodies {
		var err error
		id, err = f.Publish(message.Message{Body: body})
		require.NoError(f.t, err)
	}
	require.NoError(f.t, f.Drain(f.t.Context()))
	return id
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

func TestPartitionReachesSeveralProcesses(t *testing.T) {
	f := start(t, kafka)
	f.Topic.Processes = 2
	f.run("a", "b", "c")
	require.Equal(t, []string{"a", "b", "c"}, f.bodies)
	assert.NotSame(t, f.processes[0], f.processes[1])
	assert.Same(t, f.processes[0], f.processes[2])
}

func TestRecreatedTopicRepeatsItsOffsets(t *testing.T) {
	f := start(t, kafka)
	var events []string
	poller := f.BrokerPoller(func(_ context.Context, event []byte) ([]byte, error) {
		events = append(events, string(event))
		return nil, nil
	})
	for i := range 2 {
		for range 2 { // the second is never delivered
			_, err := f.Publish(message.Message{Body: "a"})
			require.NoError(t, err)
		}
		_, err := poller.Step(t.Context())
		require.NoError(t, err)
		assert.Contains(t, events[i], `"offset":0`)
		assert.Equal(t, 1, f.Backlog())
		f.Topic.Recreate()
		assert.Zero(t, f.Backlog())
	}
}

func TestDisabledMappingDeliversNothingUntilADeploy(t *testing.T) {
	for _, source := range []string{"", kafka, rabbit} {
		f := start(t, source)
		all := f.Mappings().Of(f.function)
		require.Len(t, all, 2, "the source and the retry queue")
		all[0].Disable("a reason")
		all[1].Disable("a reason")
		f.run("a")
		assert.Empty(t, f.bodies)
		all[0].Deploy(0)
		all[1].Deploy(0)
		f.run()
		assert.Equal(t, []string{"a"}, f.bodies)
		if source != "" {
			assert.Equal(t, "OK", all[0].Status().LastProcessingResult)
		}
	}
}

func TestMissingObjectIsDeniedWithoutListBucket(t *testing.T) {
	f, ctx := start(t, ""), memstack.NewProcess().Own(t.Context())
	_, err := f.Bucket.Get(ctx, "missing")
	require.ErrorIs(t, err, fs.ErrNotExist)
	f.Bucket.DenyList = true
	_, err = f.Bucket.Get(ctx, "missing")
	require.ErrorContains(t, err, "AccessDenied")
	assert.NotErrorIs(t, err, fs.ErrNotExist)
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
