package storm_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/test/storm"
	"github.com/siding-dlq/siding/shared/plan"
)

const kafka = "kafka: {topic: storm, brokers: [localhost:9092], auth: none, start: earliest, partitions: 2}"

var sources = []struct {
	name, settings string
	// small lowers the capacity, so that few messages fill three quarters of it.
	small string
	// crash is the worst that the source retries at once. A queue waits out its visibility
	// timeout when a whole sandbox is lost.
	crash func(*memstack.Process)
}{
	{"sqs", "sqs: {fifo: false}", ", max_concurrency: 2", (*memstack.Process).Exit},
	{"fifo", "sqs: {fifo: true}", ", max_concurrency: 20", (*memstack.Process).Exit},
	{"kafka", kafka, "", (*memstack.Process).Kill},
	{"rabbitmq", "rabbitmq: {queue: q, broker: 'arn:aws:mq:us-east-1:111122223333:broker:b:b-1', " +
		"secret: 'arn:aws:secretsmanager:us-east-1:111122223333:secret:s-AbCdEf'}", ", batch_size: 20", (*memstack.Process).Kill},
}

func run(t *testing.T, s storm.Scenario) (r *storm.Result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		r, err = storm.Run(t.Context(), s)
		require.NoError(t, err)
	})
	require.NoError(t, r.Check())
	return r
}

// busy measures a consumer's capacity on a backlog, and returns traffic at three quarters of it.
func busy(t *testing.T, settings string) storm.Scenario {
	t.Helper()
	s := storm.Scenario{Settings: settings, Scale: 1, Messages: 1000, Keys: 20, Work: 300 * time.Millisecond}
	capacity := float64(s.Messages) / run(t, s).End().Seconds()
	s.FaultAt, s.Sending = 5*time.Second, 65*time.Second
	s.Messages = int(capacity * 3 / 4 * s.Sending.Seconds())
	t.Logf("its capacity is %.0f messages a second", capacity)
	return s
}

func TestABusyConsumerRecovers(t *testing.T) {
	for _, source := range sources {
		t.Run(source.name, func(t *testing.T) {
			outage := busy(t, source.settings+source.small)
			crash := outage
			outage.Outage, crash.Crash = 5*time.Second, source.crash
			for name, s := range map[string]storm.Scenario{"outage": outage, "crash": crash} {
				t.Run(name, func(t *testing.T) {
					r := run(t, s)
					require.Greater(t, r.Runs, r.Messages, "the fault had no effect")
					require.NoError(t, r.CheckRecovers())
				})
			}
		})
	}
}

func TestRecoversCatchesASlowRetryPath(t *testing.T) {
	s := busy(t, kafka)
	s.Outage = 5 * time.Second
	s.Breakage = func(c *plan.Consumer) {
		c.Pack, c.RetryMapping, c.Handling.Retry.Brake = 1, plan.Mapping{BatchSize: 1, MaxConcurrency: 10}, 0
	}
	err := run(t, s).CheckRecovers()
	require.ErrorIs(t, err, storm.ErrBehind)
	t.Log(err)
}
