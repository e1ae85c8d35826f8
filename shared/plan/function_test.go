package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	layerPrefix   = "arn:aws:lambda:eu-west-1:123456789012:layer:"
	topicPrefix   = "arn:aws:sns:eu-west-1:123456789012:"
	storedSecret  = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:stripe-AbC123"
	kafkaTopicIn  = "kafka: {topic: in, cluster: create"
	anotherBroker = "kafka: {topic: in, brokers: ['b:9092'], auth: none, start: latest"
)

func TestMappingsFitTheReservedConcurrency(t *testing.T) {
	for text, want := range map[string][2]int{
		"memory: 256":                                                      {0, 100},
		"reserved_concurrency: 4":                                          {2, 2},
		"reserved_concurrency: 50":                                         {40, 10},
		"reserved_concurrency: 5000":                                       {1000, 100},
		"reserved_concurrency: 50; max_concurrency: 45":                    {45, 5},
		"reserved_concurrency: 50; max_concurrency: 10":                    {10, 10},
		"reserved_concurrency: 50; retry: {max_concurrency: 3}":            {47, 3},
		"reserved_concurrency: 30; priorities: {urgent: 20, normal: 5}":    {5, 5},
		"reserved_concurrency: 3; rabbitmq: {" + mqSettings + "}":          {0, 2},
		"reserved_concurrency: 50; " + kafkaTopicIn + "}":                  {0, 47},
		"reserved_concurrency: 50; " + anotherBroker + ", partitions: 12}": {0, 38},
	} {
		c := consumer(t, strings.Split(text, "; ")...)
		got := [2]int{0, c.RetryMapping.MaxConcurrency}
		if c.SQS != nil {
			got[0] = c.SQS.Mapping.MaxConcurrency
		}
		assert.Equal(t, want, got, text)
	}
}

func TestAnOrderedBrokersRetryQueueCanKeepUpWithItsSource(t *testing.T) {
	for text, want := range map[string]int{
		kafkaTopicIn + "}":                              300,
		kafkaTopicIn + ", partitions: 50}":              1000,
		kafkaTopicIn + "}; concurrency: 5":              100,
		kafkaTopicIn + ", ordered: false}":              100,
		kafkaTopicIn + "}; retry: {max_concurrency: 7}": 7,
		"sqs: {fifo: true}":                             100,
	} {
		assert.Equal(t, want, consumer(t, strings.Split(text, "; ")...).RetryMapping.MaxConcurrency, text)
	}
}

func TestFunctionSettingRefusals(t *testing.T) {
	var layers, tags []string
	for i := range 46 {
		layers, tags = append(layers, fmt.Sprintf("'%sl%d:1'", layerPrefix, i)), append(tags, fmt.Sprintf("k%d: v", i))
	}
	const orders = "'" + topicPrefix + "orders'"
	for _, r := range []refusal{
		{"reserved_concurrency: 3", "reserved_concurrency", "need 4: 2 for the source and 2 for the retry queue"},
		{"reserved_concurrency: 0", "reserved_concurrency", "from 1 to"},
		{"max_concurrency: 20; reserved_concurrency: 21", "reserved_concurrency", "need 22"},
		{"retry: {max_concurrency: 20}; reserved_concurrency: 21", "reserved_concurrency", "need 22"},
		{"priorities: {urgent: 20, normal: 5}; reserved_concurrency: 26", "reserved_concurrency", "need 27"},
		{kafkaTopicIn + ", partitions: 12}; reserved_concurrency: 13", "reserved_concurrency", "need 14"},
		{anotherBroker + "}; reserved_concurrency: 50", "reserved_concurrency", "needs consumers.a.kafka.partitions"},
		{"layers: ['" + layerPrefix + "otel']", "layers[0]", "with its version"},
		{"layers: ['" + layerPrefix + "otel:1', '" + layerPrefix + "otel:2']", "layers[1]", "one version of each"},
		{"layers: [" + strings.Join(layers, ", ") + "]", "layers", "5 layers"},
		{"tags: {" + strings.Join(tags, ", ") + "}", "tags", "46 tags"},
		{"tags: {'AWS:team': x}", `tags."AWS:team"`, "AWS's own"},
		{"tags: {team: R&D}", "tags.team", "letters, digits"},
		{"payload_buckets: ['*']", "payload_buckets[0]", "a bucket's name"},
		{"payload_buckets: []", "payload_buckets", "one or more"},
		{"secrets: {key: {local: x}}", "secrets.key", "needs an arn"},
		{"secrets: {api-key: {parameter: p}}", "secrets.api-key", "underscores"},
		{"secrets: {key: {parameter: shop/key}}", "secrets.key.parameter", "/shop/api-key"},
		{"secrets: {key: {arn: '" + storedSecret + "', parameter: p}}", "secrets.key.parameter", "has an arn"},
		{"subscribe: ['" + queueARN + "']", "subscribe[0]", "ARN of an SNS topic"},
		{"subscribe: [" + orders + ", " + orders + "]", "subscribe[1]", "twice"},
		{"sqs: {fifo: true}; subscribe: [" + orders + "]", "subscribe[0]", "only from a FIFO topic"},
		{"subscribe: [{topic: " + orders + ", filter: {}}]", "subscribe[0].filter", "one or more attributes"},
		{"subscribe: [{topic: " + orders + ", filter: {type: paid}}]", "subscribe[0].filter.type", "must be a list"},
		{"subscribe: [{topic: " + orders + ", filter: {type: [null]}}]", "subscribe[0].filter.type[0]", "has no value"},
		{"subscribe: [{topic: " + orders + ", filter: {type: &x [*x]}}]", "subscribe[0].filter.type" + strings.Repeat("[0]", 13), "nested"},
		{"subscribe: [{topic: " + orders + ", routing_keys: [a], filter: {type: [paid]}}]", "subscribe[0].filter", "one filter policy"},
	} {
		lines := strings.Split(r.text, "; ")
		r.check(t, withConsumer(lines...), 3+len(lines), "consumers.a."+r.field)
	}
	for _, r := range []refusal{
		{"permissions_boundary: 'arn:aws:iam::123456789012:role/x', consumers: {a: {handler: ./a}}", "permissions_boundary", "managed policy"},
		{"region: us-east-1, consumers: {a: {handler: ./a, subscribe: [" + orders + "]}}", "consumers.a.subscribe[0]", "must be the same"},
		{"topics: {news: }, consumers: {a: {handler: ./a, subscribe: ['" + topicPrefix + "siding-dev-news']}}", "consumers.a.subscribe[0]", "write news"},
		{"topics: {news: }, consumers: {a: {handler: ./a, subscribe: [{topic: news, filter: {a: [b]}}]}}", "consumers.a.subscribe[0].filter", "use routing_keys"},
	} {
		r.check(t, "{"+r.text+"}", 1, r.field)
	}
}

func TestASecretInTheWrongPlaceIsNotRepeated(t *testing.T) {
	for _, secrets := range []string{"hunter2", "{key: hunter2}", "{key: {arn: hunter2}}", "{key: {parameter: hunter2!}}", "{key: {value: hunter2}}"} {
		found := problems(t, withConsumer("secrets: "+secrets))
		require.Len(t, found, 1, secrets)
		assert.NotContains(t, found[0].Message, "hunter2")
	}
}

func TestOnlyALocalFunctionGetsASecretsLocalValue(t *testing.T) {
	p := parse(t, withConsumer(
		"payload_buckets: [small, big]", "glue_schemas: true",
		"vpc: {id: vpc-1, subnets: [subnet-1], security_groups: [sg-1], route_tables: [rtb-1]}",
		"secrets: {stripe: {arn: '"+storedSecret+"', local: hunter2}, token: {parameter: /shop/token}}"))
	f, at := p.Consumers[0].Function, plan.Locations{Queue: func(plan.Queue) (string, string) { return "", "" }}

	deployed := p.Environment(f, at, "")
	assert.NotContains(t, fmt.Sprint(deployed, p.Parameters(at)), "hunter2")
	assert.JSONEq(t, `{"stripe": {"arn": "`+storedSecret+`"}, "token": {"parameter": "/shop/token"}}`, deployed[settings.EnvSecrets])
	assert.Equal(t, "big,small", deployed[settings.EnvPayloadBuckets])

	want := map[string]string{"SIDING_LOCAL_SECRET_stripe": "hunter2", "SIDING_PAYLOAD_BUCKETS": "big,small"}
	assert.Equal(t, want, f.TestEnvironment())
	local := p.LocalEnvironment(f, at, "")
	assert.Subset(t, local, want)
	assert.NotContains(t, local, settings.EnvSecrets)

	assert.Contains(t, p.Endpoints[0].Interfaces, "secretsmanager")
	assert.Contains(t, p.Endpoints[0].Interfaces, "ssm")
	assert.Contains(t, p.Endpoints[0].Interfaces, "glue")
}

func TestFunctionsInheritTracingAndLayers(t *testing.T) {
	p := parse(t, "tracing: true\nlayers: ['"+layerPrefix+"all:1']\npublish: {to: [a]}\n"+
		withConsumer("long_delays: true", "tracing: false", "layers: ['"+layerPrefix+"own:2']"))
	functions := p.Functions()
	require.Len(t, functions, 4)
	assert.False(t, functions[0].Tracing)
	assert.Equal(t, []string{layerPrefix + "all:1", layerPrefix + "own:2"}, functions[0].Layers)
	for _, f := range functions[1:] {
		assert.True(t, f.Tracing, f.Name)
		assert.Equal(t, []string{layerPrefix + "all:1"}, f.Layers, f.Name)
	}
}

func TestAFilterKeepsItsTypes(t *testing.T) {
	p := parse(t, withConsumer("subscribe: [{topic: '"+topicPrefix+`orders', filter: {zip: [010, "7", 2026-01-01], total: [{numeric: [">", 9.5]}], gift: [{exists: true}]}}]`))
	policy, err := json.Marshal(p.ExistingTopics[0].Subscriptions[0].FilterPolicy())
	require.NoError(t, err)
	assert.JSONEq(t, `{"zip": ["010", "7", "2026-01-01"], "total": [{"numeric": [">", 9.5]}], "gift": [{"exists": true}]}`, string(policy))
}

func TestExternalListsWhatTheStageNamesAndDoesNotCreate(t *testing.T) {
	e := parse(t, `
topics: {news: }
consumers:
  a:
    handler: ./a
    subscribe: [news, "`+topicPrefix+`orders"]
    payload_buckets: [payloads]
    grants:
      - actions: [sqs:SendMessage, sns:Publish, s3:GetObject]
        resources:
          - "*"
          - arn:aws:sqs:*:*:out.fifo
          - arn:aws:sqs:*:*:out-*
          - arn:aws:sqs:*:*:siding-dev-b
          - arn:aws:sns:*:*:siding-dev-news
          - arn:aws:sns:*:*:orders
          - arn:aws:sns:*:*:audit.fifo
          - arn:aws:s3:::rates/*
          - arn:aws:s3:::payloads
          - arn:aws:s3:eu-west-1:123456789012:accesspoint/rates
  b:
    handler: ./a
    subscribe: ["arn:aws:sns:eu-west-1:999999999999:orders"]
`).External()
	assert.Equal(t, []string{"out.fifo"}, e.Queues)
	assert.Equal(t, []string{"payloads", "rates"}, e.Buckets)
	require.Len(t, e.Topics, 2)
	assert.Equal(t, "orders", e.Topics[0].ResourceName)
	assert.Len(t, e.Topics[0].Subscriptions, 2)
	assert.Equal(t, plan.Topic{ARN: "arn:aws:sns:*:*:audit.fifo", ResourceName: "audit.fifo", FIFO: true}, e.Topics[1])
}
