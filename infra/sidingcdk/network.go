package sidingcdk

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
)

const httpsPort = 443

// addNetwork adds the plan's endpoints and inbound rules to existing VPCs.
// It adds no outbound rule, as CloudFormation would then remove the security group's default outbound rule.
func (s *Stage) addNetwork() {
	s.network = constructs.NewConstruct(s.Construct, new("Network"))
	for _, e := range s.plan.Endpoints {
		s.addEndpoints(constructs.NewConstruct(s.network, &e.VPCID), e)
	}
	for _, rule := range s.plan.BrokerRules {
		port := float64(rule.Port)
		awsec2.NewCfnSecurityGroupIngress(s.network, new(fmt.Sprintf("%s-%d", rule.SecurityGroupID, rule.Port)), &awsec2.CfnSecurityGroupIngressProps{
			Description:           new("Lambda poller to the brokers"),
			GroupId:               &rule.SecurityGroupID,
			SourceSecurityGroupId: &rule.SecurityGroupID,
			IpProtocol:            new("tcp"),
			FromPort:              &port,
			ToPort:                &port,
		})
	}
}

func (s *Stage) addEndpoints(scope constructs.Construct, e plan.Endpoints) {
	endpoint := func(service string, props *awsec2.CfnVPCEndpointProps) {
		props.VpcId, props.ServiceName = &e.VPCID, new("com.amazonaws."+*s.Stack.Region()+"."+service)
		awsec2.NewCfnVPCEndpoint(scope, &service, props)
	}
	for _, service := range slices.Sorted(maps.Keys(e.Gateways)) {
		endpoint(service, &awsec2.CfnVPCEndpointProps{VpcEndpointType: new("Gateway"), RouteTableIds: list(e.Gateways[service]...)})
	}
	if len(e.Interfaces) == 0 {
		return
	}
	// Admit every address. An endpoint takes over its service's DNS name for the whole VPC, so admitting only Siding would cut
	// other workloads off from the service.
	group := newSecurityGroup(scope, &e.VPCID, "HTTPS to the VPC endpoints of "+*s.Stack.StackName(), "0.0.0.0/0", httpsPort)
	exempt(group, exemption{rule: "EC23", reason: "Endpoints have only private addresses, and must serve all that resolve their names."})
	for _, service := range slices.Sorted(maps.Keys(e.Interfaces)) {
		endpoint(service, &awsec2.CfnVPCEndpointProps{
			VpcEndpointType:   new("Interface"),
			PrivateDnsEnabled: new(true),
			SubnetIds:         list(e.Interfaces[service]...),
			SecurityGroupIds:  list(*group.AttrGroupId()),
		})
	}
}

// newSecurityGroup makes a group that admits a range of addresses on one port.
func newSecurityGroup(scope constructs.Construct, vpcID *string, description, from string, port float64) awsec2.CfnSecurityGroup {
	return awsec2.NewCfnSecurityGroup(scope, new("SecurityGroup"), &awsec2.CfnSecurityGroupProps{
		VpcId:            vpcID,
		GroupDescription: &description,
		SecurityGroupIngress: &[]any{
			&awsec2.CfnSecurityGroup_IngressProperty{CidrIp: &from, IpProtocol: new("tcp"), FromPort: &port, ToPort: &port},
		},
	})
}

// list converts ids for a property that takes either ids or references.
func list(ids ...string) *[]any {
	var all []any
	for _, id := range ids {
		all = append(all, id)
	}
	return &all
}
