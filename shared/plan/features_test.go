package plan_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	mqBroker   = "broker: arn:aws:mq:eu-west-1:123456789012:broker:shop:b-1a2b"
	mqSecret   = "secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-AbC123"
	mqSettings = mqBroker + ", " + mqSecret + ", queue: q"
	mqEndpoint = "endpoint: amqps://b-1a2b.example.com:5671"
	shortLived = "sqs: {arn: '" + queueARN + "', retention: 10m}; retry: {max_outage: 0s}; visibility: 1m"
	anyKafka   = "kafka: {topic: in, brokers: [kafka.example.com:9092], auth: none, start: latest}"
)

var somewhere = plan.Locations{
	Bucket: "bucket", QueueURLPrefix: "url/", TopicARNPrefix: "sns:",
	Queue: func(q plan.Queue) (string, string) { return "arn:" + q.Name, "url/" + q.Name },
}

func queueNames(queues []plan.Queue) (names []string) {
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}

func decoded[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

func TestTheTimerIsOnlyForLongWaits(t *testing.T) {
	const ladder = "retry: {backoff: {levels: " + rocketMQ + "}}"
	for _, c := range []struct {
		lines    []string
		timer    bool
		maxDelay time.Duration
	}{
		{[]string{"retry: {attempts: 30}"}, false, 15 * time.Minute},
		{[]string{"long_delays: true"}, true, 14 * day},
		{strings.Split(shortLived, "; "), false, 5 * time.Minute},
		{[]string{ladder}, true, 15 * time.Minute},
		{[]string{"retry: {attempts: 1, on_exhausted: requeue, backoff: {fixed: 1h}}"}, true, 15 * time.Minute},
		{[]string{ladder, "sqs: {fifo: true}"}, false, 0},
	} {
		p := parse(t, withConsumer(c.lines...))
		a := p.Consumers[0]
		assert.Equal(t, c.maxDelay, a.Intake.MaxDelay, c.lines)
		require.Equal(t, c.timer, p.Timer != nil, c.lines)
		assert.Equal(t, c.timer, p.ConsumerSettings(a, somewhere).Queues.Timer.URL == "url/siding-dev-a-timer", c.lines)
		if c.timer {
			assert.True(t, p.Timer.MayLoop)
			assert.Equal(t, []string{"siding-dev-a-retry", "siding-dev-a-timer"}, queueNames(p.Timer.Reach.Send))
			assert.Equal(t, settings.Timer{Stage: "dev", Bucket: somewhere.Bucket, QueueURLPrefix: "url/"}, decoded[settings.Timer](t, p.Environment(*p.Timer, somewhere, "")[settings.EnvSettings]))
		}
	}
}

func TestEveryQueueIsListedWithItsReader(t *testing.T) {
	p := parse(t, withConsumer("long_delays: true", "priorities: {urgent: 20, usual: 5}", "default_priority: usual"))
	type row struct {
		name, reader string
		concurrency  int
		redriven     bool
	}
	var rows []row
	for _, q := range p.QueuesOf(p.Consumers[0]) {
		rows = append(rows, row{q.Name, q.Reader, q.Mapping.MaxConcurrency, q.MaxReceiveCount > 0})
	}
	assert.Equal(t, []row{
		{"siding-dev-a-dlq", "siding-dev-archiver", 20, false},
		{"siding-dev-a-retry", "siding-dev-a", 100, true},
		{"siding-dev-a-timer", "siding-dev-timer", 0, true},
		{"siding-dev-a", "siding-dev-a", 5, true},
		{"siding-dev-a-urgent", "siding-dev-a", 20, true},
	}, rows)
	assert.Len(t, p.Functions(), 3)
	assert.Equal(t, "arn:siding-dev-a-urgent", p.ConsumerSettings(p.Consumers[0], somewhere).Queues.Levels["urgent"].ARN)
}

func TestAPublisherIsToldAndGrantedOnlyItsTargets(t *testing.T) {
	p := parse(t, `
topics: {news: {fifo: true}}
consumers:
  a: {handler: ./a, publishes_to: [b, news], table: {partition_key: id}, ttl: 1h,
      vpc: {id: vpc-1, subnets: [subnet-1], security_groups: [sg-1], route_tables: [rtb-1]}}
  b: {handler: ./b, priorities: {normal: 2, low: 2}, max_length: 9, on_overflow: dead-letter}
  c: {handler: ./c, subscribe: [news]}
`)
	a := p.Consumers[0]
	reach := a.Function.Reach
	assert.Equal(t, []string{"siding-dev-b", "siding-dev-b-low", "siding-dev-b-dlq"}, queueNames(reach.Send))
	assert.Equal(t, []string{"siding-dev-b", "siding-dev-b-low"}, queueNames(reach.Measure))
	assert.Equal(t, []string{"b"}, reach.Spills)
	assert.Equal(t, []string{"siding-dev-news.fifo"}, reach.Topics)
	assert.Contains(t, p.Endpoints[0].Interfaces, "sns")
	assert.Equal(t, time.Hour, a.Handling.TTL)

	env := p.Environment(a.Function, somewhere, "")
	assert.Equal(t, "siding-dev-a-table", env[settings.EnvTable])
	assert.Equal(t, settings.Targets{Stage: "dev", Bucket: "bucket", ByName: map[string]settings.Target{
		"news": {TopicARN: "sns:siding-dev-news.fifo", Intake: settings.Intake{MaxDelay: 15 * time.Minute}},
		"b": {QueueURL: "url/siding-dev-b", Intake: settings.Intake{
			MaxDelay: 15 * time.Minute, Priorities: []string{"normal", "low"}, MaxLength: 9, OnOverflow: settings.OnOverflowDeadLetter,
		}},
	}}, decoded[settings.Targets](t, env[settings.EnvTargets]))
	assert.NotContains(t, p.Environment(p.Consumers[1].Function, somewhere, ""), settings.EnvTargets)
	assert.Contains(t, p.Parameters(somewhere), "/siding/dev/topics/news")
	assert.Equal(t, []string{"a", "b", "c", "news"}, p.ReachOfAll().Targets)
}

func TestATopicTakesWhatAllItsSubscribersCanHonour(t *testing.T) {
	const file = `
topics: {news: }
consumers:
  a: {handler: ./a, long_delays: true, subscribe: [{topic: news, routing_keys: [order.#, "#.failed", order]}]}
  b: {handler: ./b, subscribe: [{topic: news, routing_keys: [refund]}]}
`
	news := parse(t, file).Topics[0]
	assert.Equal(t, settings.Intake{MaxDelay: 15 * time.Minute, RoutingKeys: settings.RoutingKeys{"#.failed", "order", "order.#", "refund"}}, news.Intake)
	policy, err := json.Marshal(news.Subscriptions[0].FilterPolicy())
	require.NoError(t, err)
	assert.JSONEq(t, `{"siding-routing-key":["failed",{"suffix":".failed"},"order",{"prefix":"order."}]}`, string(policy))
	for key, wanted := range map[string]bool{"order": true, "order.a.b": true, "x.failed": true, "orders": false, "unfailed": false, "": false} {
		assert.Equal(t, wanted, news.Subscriptions[0].RoutingKeys.Match(key), key)
	}

	news = parse(t, file+"  aa: {handler: ./c, subscribe: [news]}").Topics[0]
	assert.Empty(t, news.Intake.RoutingKeys, "one subscriber takes everything")
	assert.Nil(t, news.Subscriptions[1].FilterPolicy())
}

func TestTheArchiverIsToldOfHandlers(t *testing.T) {
	p := parse(t, `
consumers:
  a: {handler: ./a, on_dead_letter: [b, {consumer: c, reasons: [expired]}]}
  b: {handler: ./b, on_dead_letter: [c]}
  c: {handler: ./c, sqs: {fifo: true}}
`)
	s := decoded[settings.Archiver](t, p.Environment(p.Archiver, somewhere, "")[settings.EnvSettings])
	assert.Equal(t, "url/", s.QueueURLPrefix)
	assert.Equal(t, map[string][]settings.Route{
		"a": {{To: "b"}, {To: "c", FIFO: true, Reasons: []letter.Reason{letter.Expired}}},
		"b": {{To: "c", FIFO: true}},
	}, s.Routes)
	assert.Equal(t, []string{"siding-dev-b-retry", "siding-dev-c-retry.fifo"}, queueNames(p.Archiver.Reach.Send))
}

func TestThePublishFunctionJoinsTheStagesCluster(t *testing.T) {
	assert.Nil(t, parse(t, withConsumer()).Publish)
	assert.Equal(t, "a", parse(t, withConsumer()+"publish: {to: [a]}").Publish.Default)
	p := parse(t, withConsumer("kafka: {topic: in, cluster: create}")+"  b: {handler: ./b}\npublish: {to: [a, b]}")
	assert.True(t, p.Publish.Function.InCluster)
	assert.Empty(t, p.Publish.Default)
	assert.Equal(t, []string{"lambda", "sqs", "sts"}, p.Cluster.Interfaces)
}

func TestRabbitMQ(t *testing.T) {
	c := consumer(t, "timeout: 10m", "rabbitmq: {"+mqSettings+"}")
	assert.Equal(t, 14*time.Minute, c.Function.Timeout)
	assert.Equal(t, plan.Mapping{BatchSize: 100}, c.RabbitMQ.Mapping)
	assert.Equal(t, "/", c.RabbitMQ.VirtualHost)

	p := parse(t, "consumers: {a: {rabbitmq: {"+mqSettings+", "+mqEndpoint+`, dead_letters: true,
  network: {vpc: vpc-1, subnets: [subnet-1], security_groups: [sg-1]}}}}`)
	c = p.Consumers[0]
	assert.Equal(t, plan.RabbitDLQPackage, c.Function.Package)
	assert.Len(t, c.Function.Reach.Brokers, 1)
	assert.Equal(t, &settings.RabbitMQ{DeadLetters: true, Broker: c.RabbitMQ.RabbitMQQueue}, p.ConsumerSettings(c, somewhere).RabbitMQ)
	assert.Equal(t, []plan.BrokerRule{{SecurityGroupID: "sg-1", Port: 5671}}, p.BrokerRules)
	manifest := p.Parameters(somewhere)[settings.ConsumerParameter(p.Stage, c.Name)]
	assert.Equal(t, &c.RabbitMQ.RabbitMQQueue, decoded[settings.DeployedConsumer](t, manifest).RabbitMQ)
}

func TestAnOrderedKafkaBatchHasTimeToBeDiverted(t *testing.T) {
	assert.Equal(t, 25*time.Second, consumer(t, anyKafka, "timeout: 1s", "batch_size: 1000").Function.Timeout)
}

func TestTheOrdersPageHasAWholeStage(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/orders.md")
	require.NoError(t, err)
	documented := parse(t, string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]))
	deployed, _ := loadStage(t, "dev").Consumer("orders")
	deployed.Handling.Retry.Brake = time.Hour // only a trial stage shortens it
	assert.Equal(t, deployed, documented.Consumers[0])
}
