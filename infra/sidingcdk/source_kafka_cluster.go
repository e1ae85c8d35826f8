package sidingcdk

import (
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsmsk"
	"github.com/aws/aws-cdk-go/awscdk/v2/customresources"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

const (
	// clusterRange does not overlap the range of the default VPC or CDK's default range, so that it can be peered with either.
	clusterRange       = "10.213.0.0/16"
	clusterSubnetRange = "10.213.%d.0/24"
	// clusterZones is the minimum number of availability zones for MSK Serverless.
	clusterZones = 2
	iamPort      = 9098
)

// Cluster is the MSK Serverless cluster that a stage creates, with its network.
type Cluster struct {
	Serverless awsmsk.CfnServerlessCluster
	// A producer can use these subnets, with any security group of the VPC.
	VPCID     string
	SubnetIDs []string

	// network holds the resources that must exist before a function in the VPC runs.
	network    constructs.Construct
	vpc        plan.VPC
	brokers    *string
	topicMaker awslambda.Function
}

func (s *Stage) addCluster(p plan.Cluster) {
	scope := constructs.NewConstruct(s.Construct, new("Kafka"))
	c := &Cluster{network: constructs.NewConstruct(scope, new("Network"))}
	s.Cluster = c
	groups := []string{s.addClusterNetwork(c, p)}
	c.Serverless = awsmsk.NewCfnServerlessCluster(scope, new("Cluster"), &awsmsk.CfnServerlessClusterProps{
		ClusterName: &p.Name,
		ClientAuthentication: &awsmsk.CfnServerlessCluster_ClientAuthenticationProperty{
			Sasl: &awsmsk.CfnServerlessCluster_SaslProperty{Iam: &awsmsk.CfnServerlessCluster_IamProperty{Enabled: new(true)}},
		},
		VpcConfigs: &[]any{
			&awsmsk.CfnServerlessCluster_VpcConfigProperty{SubnetIds: jsii.Strings(c.SubnetIDs...), SecurityGroups: jsii.Strings(groups...)},
		},
	})
	c.Serverless.ApplyRemovalPolicy(s.removal(), nil)

	// The deploy looks up the brokers for the topic maker, as the VPC has no route to MSK's API.
	const field = "BootstrapBrokerStringSaslIam"
	arn := c.Serverless.AttrArn()
	c.brokers = s.callAWS(scope, "Brokers", arn, &customresources.AwsSdkCall{
		Service:     new("Kafka"),
		Action:      new("GetBootstrapBrokers"),
		Parameters:  map[string]any{"ClusterArn": arn},
		OutputPaths: jsii.Strings(field),
	}).GetResponseField(new(field))

	c.vpc = plan.VPC{SubnetIDs: c.SubnetIDs, SecurityGroupIDs: groups}
	p.TopicMaker.InCluster = true
	c.topicMaker = s.newFunction(constructs.NewConstruct(scope, new("TopicMaker")), p.TopicMaker, allow([]string{"kafka-cluster:Connect"}, *arn))

	output(scope, "ClusterARN", "The stage's MSK Serverless cluster", *arn)
	output(scope, "BootstrapBrokers", "Where producers connect, with IAM and TLS", *c.brokers)
	output(scope, "VPC", "The VPC from which the cluster can be reached", c.VPCID)
	output(scope, "Subnets", "The cluster's subnets, which producers can share", strings.Join(c.SubnetIDs, ","))
}

// addClusterNetwork creates a VPC with no internet access, and returns the cluster's security group. If the cluster is
// retained, so is its network, which EC2 would refuse to delete. The endpoints cost money, so they are never retained.
func (s *Stage) addClusterNetwork(c *Cluster, p plan.Cluster) (groupID string) {
	vpc := awsec2.NewCfnVPC(c.network, new("VPC"), &awsec2.CfnVPCProps{
		CidrBlock:          new(clusterRange),
		EnableDnsSupport:   new(true),
		EnableDnsHostnames: new(true),
	})
	exempt(vpc, exemption{rule: "VPC7", reason: "The VPC has no route out, and holds a cluster that authenticates each connection."})
	c.VPCID = *vpc.Ref()
	routes := awsec2.NewCfnRouteTable(c.network, new("Routes"), &awsec2.CfnRouteTableProps{VpcId: vpc.Ref()})
	group := newSecurityGroup(c.network, vpc.Ref(), "Kafka clients of "+p.Name, clusterRange, iamPort)
	kept := []awscdk.CfnResource{vpc, routes, group}
	for zone := range clusterZones {
		subnet := awsec2.NewCfnSubnet(c.network, new(fmt.Sprint("Subnet", zone)), &awsec2.CfnSubnetProps{
			VpcId:            vpc.Ref(),
			CidrBlock:        new(fmt.Sprintf(clusterSubnetRange, zone)),
			AvailabilityZone: awscdk.Fn_Select(new(float64(zone)), awscdk.Fn_GetAzs(nil)),
		})
		c.SubnetIDs = append(c.SubnetIDs, *subnet.Ref())
		kept = append(kept, subnet, awsec2.NewCfnSubnetRouteTableAssociation(subnet, new("Routes"),
			&awsec2.CfnSubnetRouteTableAssociationProps{SubnetId: subnet.Ref(), RouteTableId: routes.Ref()}))
	}
	for _, resource := range kept {
		resource.ApplyRemovalPolicy(s.removal(), nil)
	}

	// The topic maker sends its response to CloudFormation through S3, so the VPC needs an S3 endpoint.
	endpoints := plan.Endpoints{VPCID: c.VPCID, Interfaces: map[string][]string{}, Gateways: map[string][]string{"s3": {*routes.Ref()}}}
	for _, service := range p.Interfaces {
		endpoints.Interfaces[service] = c.SubnetIDs
	}
	s.addEndpoints(constructs.NewConstruct(c.network, new("Endpoints")), endpoints)
	return *group.AttrGroupId()
}

// createTopic has the topic maker create a consumer's topic.
// MSK Serverless does not create topics on demand, and CloudFormation's topic resource works only for provisioned clusters.
func (k kafkaSource) createTopic(c *Consumer) awscdk.CustomResource {
	s := k.stage
	maker := s.Cluster.topicMaker
	grant(maker, k.on("topic", "CreateTopic", "DescribeTopic"))
	topic := awscdk.NewCustomResource(c.Construct, new("Topic"), &awscdk.CustomResourceProps{
		ServiceToken: maker.FunctionArn(),
		// Without this, a function that cannot answer would block the deploy for an hour.
		ServiceTimeout: seconds(2 * s.plan.Cluster.TopicMaker.Timeout),
		Properties:     &map[string]any{"Brokers": s.Cluster.brokers, "Topic": k.Topic, "Partitions": k.Partitions},
	})
	topic.Node().AddDependency(s.Cluster.network, maker.Role())
	return topic
}
