package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	clusterARN = "arn:aws:kafka:eu-west-1:123456789012:cluster/shop/0a1b2c3d-1111-2222-3333-444455556666-2"
	secretARN  = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:AmazonMSK_shop-AbC123"

	onBroker  = "topic: drill, brokers: [127.0.0.1:9092], auth: none, start: earliest"
	onMSK     = "topic: orders, start: latest, cluster: " + clusterARN
	network   = "network: {vpc: vpc-1, subnets: [subnet-1, subnet-2], security_groups: [sg-1, sg-2]}"
	connected = "network: {endpoints: existing, rules: existing}"
)

func kafka(settings ...string) string { return "kafka: {" + strings.Join(settings, ", ") + "}" }

func TestKafkaDefaults(t *testing.T) {
	p := parse(t, withConsumer(kafka(onBroker)))
	c := p.Consumers[0]
	assert.Nil(t, c.SQS)
	assert.Equal(t, &plan.KafkaSource{
		KafkaTopic:    settings.KafkaTopic{Topic: "drill", GroupID: "siding-dev-a", Brokers: []string{"127.0.0.1:9092"}, Auth: settings.KafkaNone},
		Partitions:    3,
		Ordered:       true,
		Mapping:       plan.Mapping{BatchSize: 100},
		WatchOversize: true,
	}, c.Kafka)
	assert.Equal(t, plan.Queue{
		Name: "siding-dev-a-retry.fifo", FIFO: true, Visibility: 6 * time.Minute, Retention: 14 * day,
		MaxReceiveCount: retry.DefaultPolicy().WorstCase(6*time.Minute).Receives + 1 + 10 + 1 + 56 + (10*17-1)*5, // each record of ten packs may take five
	}, c.Retry)
	assert.True(t, c.DLQ.FIFO)
	assert.Equal(t, time.Minute, c.Function.Timeout)
	assert.Equal(t, 10000, c.Alarms.OffsetLag)
	assert.Equal(t, 15*time.Minute, c.Alarms.LagFor)
	assert.Nil(t, p.Cluster, "a cluster costs money")
	assert.Empty(t, p.Endpoints)
	assert.Empty(t, p.BrokerRules)
}

func TestKafkaSettings(t *testing.T) {
	c := consumer(t, "batch_size: 10000", "batch_window: 5s",
		kafka("topic: orders, brokers: [k:9093], auth: mtls, group_id: legacy, start: 2026-12-01T01:00:00+01:00",
			"secret: "+secretARN, "ordered: false, provisioned: {min: 2, max: 8}"))
	assert.Equal(t, "legacy", c.Kafka.GroupID)
	assert.Equal(t, plan.KafkaStart{At: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)}, c.Kafka.Start)
	assert.Equal(t, &plan.Pollers{Min: 2, Max: 8}, c.Kafka.Provisioned)
	assert.Equal(t, plan.Mapping{BatchSize: 10000, Window: 5 * time.Second}, c.Kafka.Mapping)
	assert.False(t, c.Retry.FIFO)
	assert.Equal(t, time.Minute, c.Function.Timeout, "a large batch does not lengthen an invocation")
	assert.Equal(t, &plan.Pollers{Min: 1, Max: 200}, consumer(t, kafka(onBroker, "provisioned: true")).Kafka.Provisioned)
	assert.Nil(t, consumer(t, kafka(onBroker, "provisioned: false")).Kafka.Provisioned)
}

func TestConsumersShareEndpointsAndRules(t *testing.T) {
	p := parse(t, withConsumer(kafka(onMSK, network))+`
  b:
    handler: ./b
    `+kafka(onMSK, network)+`
  c:
    handler: ./c
    vpc: {id: vpc-1, subnets: [subnet-3], security_groups: [sg-3], route_tables: [rtb-1]}
    `+kafka(onMSK, network, "auth: scram-512", "secret: "+secretARN, "secret_kms_key: "+keyARN))
	subnets := []string{"subnet-1", "subnet-2"}
	assert.Equal(t, []plan.Endpoints{{
		VPCID:      "vpc-1",
		Interfaces: map[string][]string{"lambda": subnets, "sts": subnets, "secretsmanager": subnets, "sqs": {"subnet-3"}},
		Gateways:   map[string][]string{"s3": {"rtb-1"}, "dynamodb": {"rtb-1"}},
	}}, p.Endpoints)
	assert.Equal(t, []plan.BrokerRule{{SecurityGroupID: "sg-1", Port: 9098}, {SecurityGroupID: "sg-1", Port: 9096}}, p.BrokerRules)
	assert.Nil(t, p.Consumers[0].Kafka.Access)
}

func TestNothingIsAddedToANetworkThatIsReady(t *testing.T) {
	p := parse(t, withConsumer(kafka(onMSK, connected), "vpc: {subnets: [subnet-3], security_groups: [sg-3], endpoints: existing}"))
	assert.Empty(t, p.Endpoints)
	assert.Empty(t, p.BrokerRules)
}

func TestAClusterIsCreatedOnlyWhenAsked(t *testing.T) {
	p := parse(t, withConsumer(kafka("topic: orders, cluster: create")))
	require.NotNil(t, p.Cluster)
	assert.Equal(t, []string{"lambda", "sts"}, p.Cluster.Interfaces)
	k := p.Consumers[0].Kafka
	assert.True(t, k.OnOwnCluster())
	assert.Equal(t, settings.KafkaIAM, k.Auth)
	assert.Zero(t, k.Start)
	assert.Empty(t, parse(t, withConsumer(kafka("topic: orders, cluster: create, provisioned: true"))).Cluster.Interfaces)
}

func TestKafkaRefusals(t *testing.T) {
	const selfManaged = "topic: orders, start: latest, auth: none, brokers: "
	for _, r := range []refusal{
		{kafka("cluster: create"), "kafka.topic", "is missing"},
		{kafka("cluster: create, topic: a*"), "kafka.topic", "a topic's name"},
		{kafka("topic: orders"), "kafka.cluster", "is missing"},
		{kafka("topic: orders, cluster: shop"), "kafka.cluster", "the ARN of an MSK cluster"},
		{kafka("topic: orders, cluster: create, auth: mtls"), "kafka.auth", "choose from iam"},
		{kafka("topic: orders, cluster: create", connected), "kafka.network", "no effect"},
		{kafka("topic: orders, cluster: create, start: 2026-12-01"), "kafka.start", "with its zone"},
		{kafka("topic: orders, cluster: "+clusterARN, connected), "kafka.start", "is missing"},
		{kafka(onMSK), "kafka.network", "is missing"},
		{kafka(onMSK, connected, "brokers: [k:1]"), "kafka.brokers", "no effect"},
		{kafka(onMSK, connected, "root_ca: "+secretARN), "kafka.root_ca", "no effect"},
		{kafka(onMSK, connected, "secret: "+secretARN), "kafka.secret", "kafka.auth is iam"},
		{kafka(onMSK, connected, "auth: scram-256"), "kafka.auth", "scram-512"},
		{kafka(onMSK, connected, "auth: mtls"), "kafka.secret", "is missing"},
		{kafka(onMSK, connected, "auth: mtls, secret: "+strings.TrimSuffix(secretARN, "-AbC123")), "kafka.secret", "the whole ARN"},
		{kafka(onMSK, connected, "auth: scram-512, secret: "+secretARN), "kafka.secret_kms_key", "is missing"},
		{kafka(onMSK, connected, "auth: scram-512, secret_kms_key: "+keyARN, "secret: "+strings.Replace(secretARN, "AmazonMSK_", "", 1)), "kafka.secret", "AmazonMSK_"},
		{kafka(onMSK, connected, "provisioned: true"), "kafka.network.endpoints", "needs none"},
		{kafka(onMSK, "network: {subnets: [subnet-1], rules: existing}"), "kafka.network.vpc", "is missing"},
		{kafka(onMSK, "network: {endpoints: existing}"), "kafka.network.security_groups", "needs a list"},
		{kafka(onMSK, "network: {endpoints: existing, rules: existing, subnets: [subnet-1]}"), "kafka.network.subnets", "no effect"},
		{kafka("topic: orders, start: latest, brokers: [k:1]"), "kafka.auth", "is missing"},
		{kafka(selfManaged + "[k]"), "kafka.brokers[0]", "a host and port"},
		{kafka(selfManaged + "[k:70000]"), "kafka.brokers", "a port is from 1"},
		{kafka(selfManaged + "[k:1, k:1]"), "kafka.brokers", "twice"},
		{kafka(selfManaged + "[" + strings.Repeat("k:1, ", 11) + "]"), "kafka.brokers", "at most 10"},
		{kafka(onBroker, `group_id: "a*"`), "kafka.group_id", "a consumer group's id"},
		{kafka(onBroker, "provisioned: {min: 3, max: 2}"), "kafka.provisioned.max", "less than min"},
		{kafka(onBroker) + "; sqs: {fifo: true}", "sqs", "one source"},
		{kafka(onBroker) + "; batch_size: 1001", "batch_size", "at most 1000 for an ordered"},
		{kafka(onBroker) + "; max_concurrency: 5", "max_concurrency", "no effect"},
		{kafka(onBroker) + "; retry: {on_exhausted: requeue}", "retry.on_exhausted", "ordered consumer"},
		{kafka(onBroker) + "; retry: {attempts: 1000}", "retry", "receives"},
		{kafka(onBroker) + "; alarms: {source_age: 1h}", "alarms.source_age", "no effect"},
		{kafka(onBroker) + "; vpc: {subnets: [subnet-1], security_groups: [sg-1]}", "vpc", "no way to SQS"},
		{"alarms: {offset_lag: 5}", "alarms.offset_lag", "not Kafka"},
	} {
		lines := strings.Split(r.text, "; ")
		r.check(t, withConsumer(lines...), 3+len(lines), "consumers.a."+r.field)
	}
	shared := kafka(onBroker, "group_id: g")
	refusal{says: `also that of "a"`}.check(t, withConsumer(shared)+"  b: {handler: ./b, "+shared+"}", 5, "consumers.b")
}
