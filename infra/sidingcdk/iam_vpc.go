package sidingcdk

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
)

const (
	// anyFunction matches the condition key lambda:SourceFunctionArn on any call from a function's code. The calls that Lambda
	// itself makes to manage network interfaces do not have that key.
	anyFunction = "arn:*:lambda:*:*:function:*"
	// vpcWildcard is the reason given to cdk-nag for this file's statements on "*".
	vpcWildcard = "Lambda requires its network interface actions on all resources."
)

// allowVPC lets Lambda manage the network interfaces of a function or a poller. The function's code uses the same role, so a
// second statement denies the code any change to those interfaces.
func allowVPC(role awsiam.IRole, alsoDescribe ...string) {
	changes := []string{
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface",
		"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
	}
	grant(role, allow(slices.Concat(changes, []string{"ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"}, alsoDescribe), "*"))
	fromCode := allow(changes, "*").when("ArnLike", "lambda:SourceFunctionArn", anyFunction).props()
	fromCode.Effect = awsiam.Effect_DENY
	role.AddToPrincipalPolicy(awsiam.NewPolicyStatement(fromCode))
	exemptWildcards(role, anyResource(vpcWildcard))
}

// leaveVPCStatement lets Lambda, but not the function's code, delete network interfaces. Every role has it, even if its
// function is not in a VPC. That is because when a deploy takes a function or a poller out of its VPC, Lambda deletes the
// interfaces up to 20 minutes later.
func leaveVPCStatement() statement {
	actions := []string{"ec2:DeleteNetworkInterface", "ec2:UnassignPrivateIpAddresses", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"}
	return allow(actions, "*").when("ArnNotLike", "lambda:SourceFunctionArn", anyFunction)
}

// allowPollerVPC is like allowVPC, for a poller that runs in a broker's subnets.
func allowPollerVPC(role awsiam.IRole) {
	allowVPC(role, "ec2:DescribeVpcs", "ec2:DescribeSecurityGroups")
}
