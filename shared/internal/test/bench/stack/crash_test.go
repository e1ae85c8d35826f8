package stack

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/rabbittest"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
)

// BenchmarkCrash times 100 messages of 10 ms on ten keys, with default timeouts, when none crashes and when one does.
func BenchmarkCrash(b *testing.B) {
	for _, source := range []struct {
		name, settings string
		ordered        bool
	}{
		{"sqs", "archive: {interval: 1s}", false},
		{"fifo", "sqs: {fifo: true}", true},
		{"kafka", "kafka: {topic: bench, brokers: ['localhost:9092'], auth: none, start: earliest}", true},
		{"rabbitmq", "archive: {interval: 1s}, rabbitmq: {queue: bench, broker: 'arn:aws:mq:us-east-1:000000000000:broker:local:b-local', " +
			"secret: 'arn:aws:secretsmanager:us-east-1:000000000000:secret:rabbitmq-Local0'}", false},
	} {
		b.Run(source.name, func(b *testing.B) {
			var options local.Options
			if source.name == "rabbitmq" {
				options.RabbitMQ = rabbittest.Start(b).URL
			}
			s := startWith(b, "handler: ./functions/drill, "+source.settings, options)
			defer s.close()
			operator, err := ops.Open(b.Context(), ops.Target{Stage: "bench", Endpoint: s.Endpoint()})
			require.NoError(b, err)
			r := crashRounds{stage: s, operator: operator, ordered: source.ordered}
			r.run("ok") // so that no measured round has the cold starts

			var calm, crashing, lettered []float64
			for b.Loop() {
				healthy, _ := r.run("ok")
				calm = append(calm, healthy)
				healthy, culprit := r.run("crash")
				crashing, lettered = append(crashing, healthy), append(lettered, culprit)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(calm), "calm-s")
			b.ReportMetric(median(crashing)-median(calm), "extra-s")
			b.ReportMetric(median(lettered), "letter-s")
			assert.LessOrEqual(b, median(crashing)-median(calm), 2.0, "the delay of healthy messages")
			assert.LessOrEqual(b, median(lettered), 15.0, "the time until the letter is archived")
		})
	}
}

type crashRounds struct {
	*stage
	operator *ops.Stage
	ordered  bool
	round    int
}

// run opens a backlog in which one message does as told. It returns the seconds until the
// last run on another key began and, after a crash, until the letter was in the archive.
func (r *crashRounds) run(do string) (healthySeconds, letterSeconds float64) {
	const culprit, keys = 33, 10
	r.round++
	bodies, ids := drills(fmt.Sprint(r.round, "-"), 100, 10, false)
	bodies[culprit] = fmt.Sprintf(`{"id":%q,"do":%q}`, ids[culprit], do)
	messages := make([]ops.Outgoing, len(bodies))
	for i, body := range bodies {
		if messages[i].Body = body; r.ordered {
			messages[i].Key = fmt.Sprint("key-", i%keys)
		}
	}
	var culpritID string
	opened := r.behindAPause(func() {
		receipts, err := r.operator.Send(r.b.Context(), r.consumer.Name, messages)
		require.NoError(r.b, err)
		culpritID = receipts[culprit].ID
	})
	r.await(slices.Delete(slices.Clone(ids), culprit, culprit+1))
	if do != "ok" {
		require.Eventually(r.b, func() bool {
			letters, _, err := r.operator.Letters(r.b.Context(), ops.Filter{Consumer: r.consumer.Name})
			return assert.NoError(r.b, err) && slices.ContainsFunc(letters, func(l ops.Summary) bool { return l.ID == culpritID && l.Reason == letter.Crashed })
		}, patience, 100*time.Millisecond)
		letterSeconds = time.Since(opened).Seconds()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, id := range ids {
		if i%keys != culprit%keys {
			healthySeconds = max(healthySeconds, r.ranLast[id].Sub(opened).Seconds())
		}
	}
	return healthySeconds, letterSeconds
}
