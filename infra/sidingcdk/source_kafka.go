package sidingcdk

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// secretTypes are Lambda's names for the authentication methods that use a secret.
var secretTypes = map[settings.KafkaAuth]string{
	settings.KafkaScram512: "SASL_SCRAM_512_AUTH",
	settings.KafkaScram256: "SASL_SCRAM_256_AUTH",
	settings.KafkaMTLS:     "CLIENT_CERTIFICATE_TLS_AUTH",
}

// kafkaSource is a topic on MSK or on a self-managed cluster.
type kafkaSource struct {
	stage *Stage
	plan.KafkaSource
	// topic is a copy of KafkaTopic. If it is on the stage's own cluster, the cluster's address is filled in.
	topic settings.KafkaTopic
}

// kafkaTopic returns the source's topic, with the ARN and brokers filled in if it is on the stage's
// own cluster. A producer can then connect without asking MSK's API for the brokers.
func (s *Stage) kafkaTopic(source plan.KafkaSource) settings.KafkaTopic {
	if source.OnOwnCluster() {
		source.ClusterARN, source.Brokers = *s.Cluster.Serverless.AttrArn(), []string{*s.Cluster.brokers}
	}
	return source.KafkaTopic
}

// connect creates the mapping. It sets no retry limit, record age or failure destination, as each would let Lambda drop records.
func (k kafkaSource) connect(c *Consumer) {
	allowKafkaPollers(c.Function.Role(), k)
	props := k.mappingProps()
	if k.Provisioned != nil {
		props.FunctionResponseTypes = jsii.Strings("ReportBatchItemFailures")
	}
	mapping := k.stage.newMapping(c.Construct, c.Function, "TopicMapping", k.Mapping, props)
	if k.OnOwnCluster() {
		mapping.Node().AddDependency(k.createTopic(c))
	}
}

// mappingProps returns the properties that say where and how a mapping reads the topic.
func (k kafkaSource) mappingProps() *awslambda.CfnEventSourceMappingProps {
	topic := k.topic
	props := &awslambda.CfnEventSourceMappingProps{Topics: jsii.Strings(topic.Topic), StartingPosition: new("TRIM_HORIZON")}
	switch start := k.Start; {
	case !start.At.IsZero():
		props.StartingPosition, props.StartingPositionTimestamp = new("AT_TIMESTAMP"), new(float64(start.At.Unix()))
	case start.Latest:
		props.StartingPosition = new("LATEST")
	}
	if topic.ClusterARN != "" {
		props.EventSourceArn = &topic.ClusterARN
		props.AmazonManagedKafkaEventSourceConfig = &awslambda.CfnEventSourceMapping_AmazonManagedKafkaEventSourceConfigProperty{ConsumerGroupId: &topic.GroupID}
	} else {
		props.SelfManagedEventSource = &awslambda.CfnEventSourceMapping_SelfManagedEventSourceProperty{
			Endpoints: &awslambda.CfnEventSourceMapping_EndpointsProperty{KafkaBootstrapServers: jsii.Strings(topic.Brokers...)},
		}
		props.SelfManagedKafkaEventSourceConfig = &awslambda.CfnEventSourceMapping_SelfManagedKafkaEventSourceConfigProperty{ConsumerGroupId: &topic.GroupID}
	}
	if access := k.accessConfigurations(); len(access) > 0 {
		props.SourceAccessConfigurations = &access
	}
	if pollers := k.Provisioned; pollers != nil {
		props.ProvisionedPollerConfig = &awslambda.CfnEventSourceMapping_ProvisionedPollerConfigProperty{
			MinimumPollers: new(float64(pollers.Min)),
			MaximumPollers: new(float64(pollers.Max)),
		}
	}
	return props
}

func (k kafkaSource) accessConfigurations() (access []any) {
	add := func(kind, uri string) { access = append(access, accessBy(kind, uri)) }
	if k.SecretARN != "" {
		add(secretTypes[k.Auth], k.SecretARN)
	}
	if k.RootCAARN != "" {
		add("SERVER_ROOT_CA_CERTIFICATE", k.RootCAARN)
	}
	if vpc := k.Access; vpc != nil {
		for _, id := range vpc.SubnetIDs {
			add("VPC_SUBNET", "subnet:"+id)
		}
		for _, id := range vpc.SecurityGroupIDs {
			add("VPC_SECURITY_GROUP", "security_group:"+id)
		}
	}
	return access
}

// allowKafkaPollers gives a function's role the permissions that Lambda's pollers need to read the sources.
func allowKafkaPollers(role awsiam.IRole, sources ...kafkaSource) {
	if slices.ContainsFunc(sources, func(k kafkaSource) bool { return k.topic.ClusterARN != "" || k.Access != nil }) {
		allowPollerVPC(role)
	}
	var all []statement
	for _, k := range sources {
		all = append(all, k.pollerStatements()...)
	}
	grant(role, all...)
}

func (k kafkaSource) pollerStatements() []statement {
	describe := []string{"kafka:DescribeCluster", "kafka:DescribeClusterV2", "kafka:GetBootstrapBrokers"}
	if k.Auth == settings.KafkaScram512 {
		describe = append(describe, "kafka:ListScramSecrets")
	}
	return append(k.secretStatements(), allow(describe, k.topic.ClusterARN), k.on("cluster", "Connect", "DescribeClusterDynamicConfiguration"),
		k.on("topic", "DescribeTopic", "ReadData"), k.on("group", "DescribeGroup", "AlterGroup"))
}

func (k kafkaSource) publishStatements() []statement {
	return append(k.secretStatements(), allow([]string{"kafka:GetBootstrapBrokers"}, k.ClusterARN),
		k.on("cluster", "Connect", "WriteDataIdempotently"), k.on("topic", "DescribeTopic", "WriteData"))
}

// inspectStatements leave out the cluster's secret, as a read-only user could publish with it.
func (k kafkaSource) inspectStatements() []statement {
	return []statement{
		allow([]string{"kafka:GetBootstrapBrokers"}, k.topic.ClusterARN),
		k.on("cluster", "Connect"), k.on("topic", "DescribeTopic"), k.on("group", "DescribeGroup"),
	}
}

func (k kafkaSource) secretStatements() []statement {
	return k.stage.secretStatements(k.SecretKeyARN, k.SecretARN, k.RootCAARN)
}

// on returns a statement that allows kafka-cluster actions on the source's cluster, topic or group.
// The statement is empty unless the cluster uses IAM authentication.
func (k kafkaSource) on(kind string, actions ...string) statement {
	if k.Auth != settings.KafkaIAM {
		return statement{}
	}
	for i, action := range actions {
		actions[i] = "kafka-cluster:" + action
	}
	if kind == "cluster" {
		return allow(actions, k.topic.ClusterARN)
	}
	// The cluster's ARN may be a CDK token, so CloudFormation has to split it.
	parts := *awscdk.Fn_Split(new(":cluster/"), &k.topic.ClusterARN, new(2.0))
	name := map[string]string{"topic": k.Topic, "group": k.GroupID}[kind]
	return allow(actions, *parts[0]+":"+kind+"/"+*parts[1]+"/"+name)
}
