package sidingcdk_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/siding-dlq/siding/shared/plan"
)

// mskExamples makes one stage of the Kafka guide's examples.
func mskExamples() (*plan.Plan, error) {
	page, err := os.ReadFile(root + "/docs/guides/kafka.md")
	if err != nil {
		return nil, err
	}
	whole := map[string]map[string]yaml.Node{}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		var sections map[string]map[string]yaml.Node
		if err := yaml.Unmarshal(block[1], &sections); err != nil {
			return nil, err
		}
		for name, entries := range sections {
			maps.Copy(entries, whole[name])
			whole[name] = entries
		}
	}
	text, err := yaml.Marshal(whole)
	if err != nil {
		return nil, err
	}
	return plan.Parse("msk", "kafka.md", text)
}

// The whole of each mapping is compared, so none has a retry limit, a record
// age or a failure destination.
func TestKafkaMappings(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "msk")
	for name, want := range map[string]string{
		"shipments": `"EventSourceArn": "CLUSTER", "StartingPosition": "LATEST",
			"AmazonManagedKafkaEventSourceConfig": {"ConsumerGroupId": "siding-msk-shipments"}`,
		"invoices": `"EventSourceArn": "CLUSTER", "StartingPosition": "AT_TIMESTAMP", "StartingPositionTimestamp": 1796083200,
			"AmazonManagedKafkaEventSourceConfig": {"ConsumerGroupId": "invoice-service"},
			"SourceAccessConfigurations": [{"Type": "SASL_SCRAM_512_AUTH", "URI": "SECRET"}]`,
		"refunds": `"EventSourceArn": "CLUSTER", "StartingPosition": "TRIM_HORIZON",
			"AmazonManagedKafkaEventSourceConfig": {"ConsumerGroupId": "siding-msk-refunds"},
			"SourceAccessConfigurations": [{"Type": "CLIENT_CERTIFICATE_TLS_AUTH", "URI": "SECRET"}],
			"ProvisionedPollerConfig": {"MinimumPollers": 2, "MaximumPollers": 10}, "FunctionResponseTypes": ["ReportBatchItemFailures"]`,
		"clicks": `"StartingPosition": "TRIM_HORIZON", "SelfManagedKafkaEventSourceConfig": {"ConsumerGroupId": "siding-msk-clicks"},
			"SelfManagedEventSource": {"Endpoints": {"KafkaBootstrapServers": ["kafka-1.example.com:9093", "kafka-2.example.com:9093"]}},
			"SourceAccessConfigurations": [{"Type": "SASL_SCRAM_256_AUTH", "URI": "SECRET"}, {"Type": "SERVER_ROOT_CA_CERTIFICATE", "URI": "PRIVATE_CA"},
				{"Type": "VPC_SUBNET", "URI": "subnet:subnet-9f8e7d6c"}, {"Type": "VPC_SECURITY_GROUP", "URI": "security_group:sg-9f8e7d6c"}]`,
		"events": `"EventSourceArn": "CLUSTER", "StartingPosition": "TRIM_HORIZON",
			"AmazonManagedKafkaEventSourceConfig": {"ConsumerGroupId": "siding-msk-events"}`,
	} {
		c := s.consumer(t, name)
		topic := s.locations(t).Kafka(*c.Kafka)
		want = strings.NewReplacer("CLUSTER", topic.ClusterARN, "SECRET", topic.SecretARN, "PRIVATE_CA", topic.RootCAARN).Replace(want)
		mapping := s.topicMapping(t, c.Function.Name, name)
		assert.JSONEq(t, fmt.Sprintf(`{"FunctionName": %q, "Topics": [%q], "BatchSize": 100, %s}`, c.Function.Name, name, want), toJSON(t, mapping.Properties))
		assert.Contains(t, mapping.DependsOn, s.policyResource(t, c.Function.Name).id)
	}
}

func (p policy) of(services ...string) []permission {
	return slices.DeleteFunc(p.permissions(), func(each permission) bool {
		service, _, _ := strings.Cut(each.action, ":")
		return !slices.Contains(services, service)
	})
}

func TestKafkaPermissionsAreScopedToTheTopicAndGroup(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "msk")
	arn := func(kind, path string) string { return s.arn("kafka", kind+"/"+path) }
	describe := []string{"kafka:DescribeCluster", "kafka:DescribeClusterV2", "kafka:GetBootstrapBrokers"}
	reader := func(cluster, topic string) []permission {
		return slices.Concat(
			on(arn("cluster", cluster), append(describe, "kafka-cluster:Connect", "kafka-cluster:DescribeClusterDynamicConfiguration")...),
			on(arn("topic", cluster+"/"+topic), "kafka-cluster:DescribeTopic", "kafka-cluster:ReadData"),
			on(arn("group", cluster+"/siding-msk-"+topic), "kafka-cluster:DescribeGroup", "kafka-cluster:AlterGroup"),
		)
	}
	const own, read = "siding-msk/id", "secretsmanager:GetSecretValue"
	invoices, refunds, clicks := s.consumer(t, "invoices").Kafka, s.consumer(t, "refunds").Kafka, s.consumer(t, "clicks").Kafka
	for function, want := range map[string][]permission{
		"shipments": reader("main/0a1b2c3d-1111-2222-3333-444455556666-1", "shipments"),
		"events":    reader(own, "events"),
		"invoices": slices.Concat(on(invoices.ClusterARN, append(describe, "kafka:ListScramSecrets")...),
			on(invoices.SecretARN, read), on(invoices.SecretKeyARN, "kms:Decrypt")),
		"refunds": slices.Concat(on(refunds.ClusterARN, describe...), on(refunds.SecretARN, read)),
		"clicks":  slices.Concat(on(clicks.SecretARN, read), on(clicks.RootCAARN, read)),
		"publish": slices.Concat(on(arn("cluster", own), "kafka-cluster:Connect", "kafka-cluster:WriteDataIdempotently"),
			on(arn("topic", own+"/events"), "kafka-cluster:DescribeTopic", "kafka-cluster:WriteData")),
		"topics": slices.Concat(on(arn("cluster", own), "kafka-cluster:Connect"),
			on(arn("topic", own+"/events"), "kafka-cluster:CreateTopic", "kafka-cluster:DescribeTopic")),
	} {
		p := s.policyOf(t, "siding-msk-"+function)
		assert.ElementsMatch(t, want, p.of("kafka", "kafka-cluster", "secretsmanager", "kms"), function)
		assert.True(t, p.allows(request{"ec2:CreateNetworkInterface", "*", nil}), function)
	}

	produce, secret := request{"kafka-cluster:WriteData", arn("topic", own+"/events"), nil}, request{read, invoices.SecretARN, nil}
	looker, operator := s.policyFor(t, "ReadOnly"), s.policyFor(t, "Operator")
	assert.True(t, looker.allows(request{"kafka-cluster:DescribeGroup", arn("group", own+"/siding-msk-events"), nil}))
	assert.False(t, looker.allows(produce) || looker.allows(secret))
	assert.True(t, operator.allows(produce) && operator.allows(secret))
}

// network lists the endpoints and rules that a resource waits for.
func (tpl template) network(r resource) (found []string) {
	for _, id := range r.DependsOn {
		switch on := tpl.Resources[id]; on.Type {
		case "AWS::EC2::VPCEndpoint":
			service, _ := strings.CutPrefix(on.Properties["ServiceName"].(string), "com.amazonaws."+tpl.region+".")
			found = append(found, fmt.Sprint(on.Properties["VpcId"], " ", service))
		case "AWS::EC2::SecurityGroupIngress":
			p := on.Properties
			found = append(found, fmt.Sprint(p["SourceSecurityGroupId"], " to ", p["GroupId"], " ", p["FromPort"], "-", p["ToPort"]))
		}
	}
	return found
}

func TestExistingNetworksAreCompletedBeforeAnythingRunsInThem(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "msk")
	want := []string{
		"vpc-0a1b2c3d lambda", "vpc-0a1b2c3d sts", "vpc-0a1b2c3d s3", "sg-0a1b2c3d to sg-0a1b2c3d 9098-9098",
		"vpc-9f8e7d6c lambda", "vpc-9f8e7d6c sts", "vpc-9f8e7d6c secretsmanager", "sg-9f8e7d6c to sg-9f8e7d6c 9093-9093",
		"vpc-9f8e7d6c sqs", "vpc-9f8e7d6c s3", "vpc-9f8e7d6c dynamodb",
	}
	assert.ElementsMatch(t, want, s.network(s.topicMapping(t, "siding-msk-shipments", "shipments")))
	assert.ElementsMatch(t, want, s.network(s.named(t, typeFunction, "siding-msk-clicks")))
}

func TestOwnClusterHasItsNetworkAndTopicBeforeItIsPolled(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "msk")
	cluster, vpc := only(t, s.all(typeCluster)), only(t, s.all("AWS::EC2::VPC"))
	assert.JSONEq(t, `{"Sasl": {"Iam": {"Enabled": true}}}`, toJSON(t, cluster.Properties["ClientAuthentication"]))
	assert.Equal(t, "RetainExceptOnCreate", cluster.DeletionPolicy)
	assert.Equal(t, "RetainExceptOnCreate", vpc.DeletionPolicy)

	topic := only(t, s.where(typeCustom, "Topic", "events"))
	assert.EqualValues(t, 6, topic.Properties["Partitions"])
	assert.Contains(t, s.topicMapping(t, "siding-msk-events", "events").DependsOn, topic.id)
	assert.ElementsMatch(t, []string{vpc.id + " lambda", vpc.id + " sts", vpc.id + " s3"}, s.network(topic))

	place := decode[[]struct{ SubnetIds, SecurityGroups []string }](t, cluster.Properties["VpcConfigs"])[0]
	require.Len(t, place.SubnetIds, 2)
	for _, function := range []string{"siding-msk-topics", "siding-msk-publish"} {
		assert.Equal(t, map[string][]string{"SubnetIds": place.SubnetIds, "SecurityGroupIds": place.SecurityGroups},
			decode[map[string][]string](t, s.named(t, typeFunction, function).Properties["VpcConfig"]))
	}
}

func TestRabbitMQMapping(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	c := s.consumer(t, "rabbit")
	mapping := only(t, s.where(typeMapping, "Queues", "orders"))
	first := only(t, s.configured("Mapping"))
	assert.JSONEq(t, fmt.Sprintf(`{"FunctionName": "siding-full-rabbit", "EventSourceArn": %q, "Queues": ["orders"], "BatchSize": "%s.BatchSize",
		"SourceAccessConfigurations": [{"Type": "BASIC_AUTH", "URI": "%[2]s.Secret"}, {"Type": "VIRTUAL_HOST", "URI": "shop"}]}`,
		c.RabbitMQ.BrokerARN, first.id), toJSON(t, mapping.Properties))
	assert.Equal(t, map[string]any{
		"Function": "siding-full-rabbit", "Broker": c.RabbitMQ.BrokerARN, "VirtualHost": "shop", "Queue": "orders", "BatchSize": "50", "Secret": c.RabbitMQ.SecretARN,
	}, first.Properties["Mapping"])
	assert.NotContains(t, toJSON(t, only(t, s.where(typeMapping, "Queues", "dead")).Properties), "VIRTUAL_HOST")
	assert.Contains(t, mapping.DependsOn, s.policyResource(t, c.Function.Name).id)
	assert.Subset(t, s.network(mapping), []string{"vpc-0a1b2c3d lambda", "vpc-0a1b2c3d secretsmanager", "sg-1a1b2c3d to sg-1a1b2c3d 5671-5671"})
}
