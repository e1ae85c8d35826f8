package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFeatureRefusals(t *testing.T) {
	const fifo, rabbit = "sqs: {fifo: true}", "rabbitmq: {" + mqSettings + "}"
	for _, r := range []refusal{
		{fifo + "; long_delays: true", "long_delays", "ordered consumer"},
		{anyKafka + "; long_delays: true", "long_delays", "ordered consumer"},
		{shortLived + "; long_delays: true", "long_delays", "at least 30m"},
		{"publishes_to: [" + strings.Repeat("b, ", 200) + "]", "publishes_to", "has 200 entries"},
		{"ttl: 15d", "ttl", "to 14d"},
		{"on_overflow: refuse", "on_overflow", "no max_length"},
		{"max_length: 5; on_overflow: drop", "on_overflow", "refuse, dead-letter"},
		{anyKafka + "; max_length: 5", "max_length", "not an SQS queue"},
		{fifo + "; priorities: {normal: 2, low: 2}", "priorities", "standard SQS queue"},
		{"priorities: {normal: 2}", "priorities", "from 2 to 5"},
		{"priorities: {normal: 2, b: 2, c: 2, d: 2, e: 2, f: 2}", "priorities", "from 2 to 5"},
		{"priorities: {normal: 2, low: 1}", "priorities.low", "from 2 to 1000"},
		{"priorities: {normal: 2, Low: 2}", "priorities.Low", "lower-case"},
		{"priorities: {normal: 2, dlq: 2}", "priorities", "same name as the DLQ"},
		{"priorities: {normal: 2, low: 2}; max_concurrency: 5", "max_concurrency", "its own"},
		{"priorities: {high: 2, low: 2}; default_priority: lwo", "default_priority", "did you mean low?"},
		{"default_priority: low", "default_priority", "no priorities"},
		{"subscribe: [news]", "subscribe", "the stage has none"},
		{"on_dead_letter: [a]", "on_dead_letter", "a -> a"},
		{"on_dead_letter: [nobody]", "on_dead_letter[0]", "choose from a"},
		{"archive: false; on_dead_letter: [a]", "on_dead_letter", "needs archiving"},
		{"publishes_to: [a, a]", "publishes_to[1]", "twice"},
		{"publishes_to: [nobody]", "publishes_to[0]", "choose from a"},
		{rabbit + "; publishes_to: [a]", "publishes_to[0]", "rabbitmq.endpoint"},
		{"kafka: {topic: in, cluster: create}; publishes_to: [a]", "publishes_to", "only the publish function"},
		{"table: {sort_key: at}", "table.partition_key", "is missing"},
		{"table: {partition_key: id, ttl_attribute: id}", "table.ttl_attribute", "cannot be a key"},
		{rabbit + "; function_timeout: 15m", "function_timeout", "at most 14m"},
		{rabbit + "; max_concurrency: 2", "max_concurrency", "one invocation at a time"},
		{"rabbitmq: {" + mqBroker + ", queue: q}", "rabbitmq.secret", "is missing"},
		{"rabbitmq: {" + mqSettings + ", endpoint: amqp://host}", "rabbitmq.endpoint", "amqps://"},
		{anyKafka + "; batch_size: 1000; timeout: 1s; function_timeout: 20s", "function_timeout", "raise it to 25s"},
	} {
		lines := strings.Split(r.text, "; ")
		r.check(t, withConsumer(lines...), 3+len(lines), "consumers.a."+r.field)
	}
}

func TestRefusalsBetweenParts(t *testing.T) {
	const (
		news = "topics: {news: }, "
		dead = "rabbitmq: {" + mqSettings + ", " + mqEndpoint + ", dead_letters: true}"
		msk  = "kafka: {topic: in, cluster: 'arn:aws:kafka:eu-west-1:123456789012:cluster/c/1', start: latest, network: {endpoints: existing, rules: existing}}"
	)
	var keys, targets, many []string
	for i := range 20 {
		name := fmt.Sprintf("%s%d", strings.Repeat("n", 48), i)
		keys, targets = append(keys, strings.Repeat(name+".", 4)+name), append(targets, name)
		many = append(many, name+": {handler: ./a, max_length: 1, priorities: {normal: 2, urgent: 2}}")
	}
	all := "[" + strings.Join(targets, ", ") + "]"
	for _, r := range []refusal{
		{news + "consumers: {a: {handler: ./a}}", "topics.news", "no subscriber"},
		{"topics: {a: }, consumers: {a: {handler: ./a}}", "topics.a", "also a consumer's name"},
		{news + "consumers: {a: {handler: ./a, subscribe: [news], sqs: {fifo: true}}}", "consumers.a.subscribe[0]", "only from a FIFO topic"},
		{news + "consumers: {a: {handler: ./a, subscribe: [news], " + anyKafka + "}}", "consumers.a.subscribe", "needs an SQS queue"},
		{news + "consumers: {a: {handler: ./a, subscribe: [news], sqs: {arn: '" + queueARN + "'}}}", "consumers.a.subscribe", "replace the policy"},
		{news + "consumers: {a: {handler: ./a, subscribe: [{topic: news, routing_keys: ['a.*']}]}}", "consumers.a.subscribe[0].routing_keys[0]", "single word"},
		{"consumers: {a: {handler: ./a, on_dead_letter: [b]}, b: {handler: ./a, on_dead_letter: [c]}, c: {handler: ./a, on_dead_letter: [b]}}",
			"consumers.c.on_dead_letter", ": b -> c -> b"},
		{"consumers: {a: {handler: ./a, on_dead_letter: [{consumer: b, reasons: [expird]}]}, b: {handler: ./a}}",
			"consumers.a.on_dead_letter[0].reasons[0]", "did you mean expired?"},
		{"consumers: {a: {handler: ./a, on_dead_letter: [b]}, b: {" + dead + "}}", "consumers.a.on_dead_letter[0]", "runs no handler"},
		{"consumers: {a: {handler: ./a, " + dead + "}}", "consumers.a.handler", "no handler of yours"},
		{"consumers: {a: {rabbitmq: {" + mqSettings + ", dead_letters: true}}}", "consumers.a.rabbitmq.endpoint", "replays"},
		{"consumers: {a: {" + dead + "}, b: {" + dead + "}}", "consumers.b", "only some of the messages"},
		{"consumers: {a: {handler: ./a, priorities: {normal: 2, low: 2}}, a-low: {handler: ./a}}", "consumers.a-low", `priority "low"`},
		{"publish: {}, consumers: {a: {handler: ./a}}", "publish.to", "is missing"},
		{"publish: {to: [a], default: b}, consumers: {a: {handler: ./a}, b: {handler: ./a}}", "publish.default", "choose from a"},
		{"publish: {to: [a]}, consumers: {a: {" + dead + "}}", "publish.to[0]", "broker's own dead letters"},
		{"publish: {to: [a]}, consumers: {a: {handler: ./a, " + msk + "}}", "publish.to", "needs a vpc"},
		{"publish: {to: " + all + "}, consumers: {" + strings.Join(many, ", ") + "}", "publish.to", "Lambda allows 4096"},
		{news + "consumers: {a: {handler: ./a, subscribe: [{topic: news, routing_keys: [" + strings.Join(keys, ", ") + "]}]}}", "topics.news", "SSM parameter holds 4096"},
	} {
		r.check(t, "{"+r.text+"}", 1, r.field)
	}
}

func TestAPasswordInAnEndpointIsNotRepeated(t *testing.T) {
	found := problems(t, withConsumer("rabbitmq: {"+mqSettings+", endpoint: 'amqps://me:hunter2@host'}"))
	require.Len(t, found, 1)
	assert.NotContains(t, found[0].Message, "hunter2")
}

func TestPublishingToAnInvalidKafkaSourceReportsOnlyThatSource(t *testing.T) {
	for _, publisher := range []string{"publish: {to: [a]}, consumers: {", "consumers: {b: {handler: ./b, publishes_to: [a]}, "} {
		for _, kafka := range []string{"{topic: orders}", "{topic: orders, cluster: wrong}"} {
			found := problems(t, "{"+publisher+"a: {handler: ./a, kafka: "+kafka+"}}}")
			require.Len(t, found, 1)
			assert.Equal(t, "consumers.a.kafka.cluster", found[0].Field)
		}
	}
}
