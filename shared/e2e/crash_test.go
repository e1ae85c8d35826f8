package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/internal/test/rabbittest"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

var hangTimeout = flag.Duration("hang-timeout", 2*time.Second, "the timeout of the consumers that hang in TestCrashes")

func TestCrashes(t *testing.T) {
	crashesOn(t, local.Options{}, nil, map[string]string{
		"sqs":   "sqs: {}",
		"fifo":  "sqs: {fifo: true}",
		"kafka": "kafka: {topic: NAME, brokers: ['localhost:9092'], auth: none, start: earliest}",
	})
}

func TestCrashesOnRabbitMQ(t *testing.T) {
	broker := rabbittest.Start(t)
	client := rabbitclient.New(aws.Config{}, settings.RabbitMQQueue{Endpoint: broker.URL})
	defer client.Close()
	sources := map[string]Source{}
	for _, queue := range []string{"rabbit", "rabbit-hang"} {
		sources[queue] = Source{
			Kind: message.RabbitMQ,
			Publish: func(ctx context.Context, messages []message.Message) ([]string, error) {
				batch, ids := make([]amqp.Publishing, len(messages)), make([]string, len(messages))
				for i, m := range messages {
					batch[i], ids[i] = rabbitclient.Fresh([]byte(m.Body), nil)
				}
				return ids, errors.Join(client.Publish(ctx, queue, batch...)...)
			},
			Backlog: func(ctx context.Context) (int, error) { return broker.Messages(ctx, queue) },
		}
	}
	crashesOn(t, local.Options{RabbitMQ: broker.URL}, sources, map[string]string{
		"rabbit": "rabbitmq: {queue: NAME, broker: 'arn:aws:mq:us-east-1:000000000000:broker:local:b-local', " +
			"secret: 'arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0'}",
	})
}

// crashesOn gives each source a consumer with default timeouts, and one with a short handler timeout for
// hangs. Both have a visibility timeout above maxWait, so on SQS a failed invocation fails the test.
func crashesOn(t *testing.T, options local.Options, outside map[string]Source, sources map[string]string) {
	stage := "consumers:\n"
	add := func(name, fields string) {
		stage += strings.ReplaceAll("  NAME: {handler: ./shared/e2e/testdata/crasher, "+fields+"}\n", "NAME", name)
	}
	for name, source := range sources {
		if name == "sqs" || name == "rabbit" { // the others have no batching window on their DLQ
			source += ", archive: {interval: 1s}"
		}
		add(name, source)
		add(name+"-hang", fmt.Sprintf("%s, timeout: %s, function_timeout: 1m", source, *hangTimeout))
	}
	var err error
	options.Plan, err = plan.Parse("local", "crashes.yaml", []byte(stage))
	require.NoError(t, err)
	target, _ := LocalWith(t, options)
	target.Sources = outside

	tests := map[string]func(*testing.T){}
	for name := range sources {
		tests[name] = func(t *testing.T) {
			t.Run("one", func(t *testing.T) { oneCrash(on(t, target, name)) })
			t.Run("two", func(t *testing.T) { twoCrashes(on(t, target, name)) })
			t.Run("once", func(t *testing.T) { passingCrash(on(t, target, name)) })
			drains(on(t, target, name))
		}
		tests[name+"-hang"] = func(t *testing.T) { oneHang(on(t, target, name+"-hang")) }
	}
	testtool.Together(t, tests)
}

func oneCrash(t *trial) {
	t.amongHundred([]string{"crash"}, 2, func(v checker, culprits []*probe) {
		assert.Contains(v, v.archived(culprits[0], letter.Crashed, policy.Attempts).Error, "exit status 1")
	})
}

func twoCrashes(t *trial) {
	t.amongHundred([]string{"gopanic", "map"}, 2, func(v checker, culprits []*probe) {
		panicked, raced := v.archived(culprits[0], letter.Crashed, policy.Attempts), v.archived(culprits[1], letter.Crashed, policy.Attempts)
		assert.Contains(v, panicked.Error, "panic: no card")
		assert.Contains(v, raced.Error, "concurrent map writes")
		assert.Contains(v, raced.Stack, "main.countForEver")
		assert.NotEqual(v, panicked.CauseID, raced.CauseID)
	})
}

func passingCrash(t *trial) {
	t.amongHundred([]string{"crash once"}, 2, func(v checker, culprits []*probe) {
		assert.Empty(v, v.letters[culprits[0].messageID].Reason)
		runs := v.runs[culprits[0].ID]
		require.Len(v, runs, 3, "two starts and an end")
		assert.Equal(v, []bool{false, true, true}, []bool{runs[0].MayHaveRun, runs[1].MayHaveRun, runs[2].OK})
	})
}

func oneHang(t *trial) {
	t.amongHundred([]string{"hang"}, 0, func(v checker, culprits []*probe) {
		assert.Contains(v, v.archived(culprits[0], letter.Timeout, policy.Attempts).Stack, "crasher/main.go")
	})
}

// amongHundred sends 100 messages on ten keys, with the culprits side by side. It checks that each of
// the others finishes once, after at most maxRepeats interrupted runs, and that keys keep their order.
func (t *trial) amongHundred(do []string, maxRepeats int, judge func(checker, []*probe)) {
	const first, keys = 33, 10
	probes := t.healthy(100)
	for i := range do {
		probes[first+i] = t.drill(probe{Do: do[i]})
	}
	for i := 0; i < len(probes) && t.source.Ordered; i++ {
		probes[i].group = fmt.Sprint("key-", i%keys)
	}
	t.whilePaused(func() { t.send(probes...) })
	t.sent()
	t.expect(func(v checker) {
		judge(v, probes[first:first+len(do)])
		for i, p := range probes {
			runs := v.runs[p.ID]
			require.NotEmpty(v, runs)
			if p.Do == "ok" {
				v.handled(1, p)
				assert.Equal(v, len(runs)-1, slices.IndexFunc(runs, func(r drillRun) bool { return r.OK }), "message %d ran after it had finished", i)
				assert.LessOrEqual(v, len(runs)-2, maxRepeats, "the repeats of message %d", i)
			}
			if t.source.Ordered && i >= keys {
				ahead := v.runs[probes[i-keys].ID]
				assert.False(v, runs[0].Time.Before(ahead[len(ahead)-1].Time), "message %d overtook the one before it", i)
			}
		}
	})
}
