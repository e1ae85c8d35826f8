package sidingcdk

import (
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/siding-dlq/siding/shared/plan"
)

// identity is a function's role, and the only log group that the role can write to.
type identity struct {
	role awsiam.Role
	logs awslogs.LogGroup
}

// newIdentity creates a role and its log group. CloudFormation names the group if logGroup is nil.
func (s *Stage) newIdentity(scope constructs.Construct, logGroup *string, removal awscdk.RemovalPolicy) *identity {
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{LogGroupName: logGroup, RemovalPolicy: removal})
	// Set the property directly, because the construct takes only an enum and the plan has a number of days.
	cfn(logs).AddPropertyOverride(new("RetentionInDays"), s.plan.LogRetentionDays)
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
		// This statement is in a separate policy, so that its cdk-nag exemption cannot hide a wildcard in a user's grants.
		InlinePolicies: &map[string]awsiam.PolicyDocument{"LeaveVPC": awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{
			Statements: &[]awsiam.PolicyStatement{awsiam.NewPolicyStatement(leaveVPCStatement().props())},
		})},
	})
	exempt(cfn(role), anyResource(vpcWildcard))
	grant(role, allow([]string{"logs:CreateLogStream", "logs:PutLogEvents"}, *logs.LogGroupArn()))
	return &identity{role, logs}
}

// functionProps returns the properties of a function that runs code under this identity.
func (id *identity) functionProps(code binary) *awslambda.FunctionProps {
	return &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		Code:         awslambda.Code_FromAsset(&code.dir, nil),
		Role:         id.role,
		LogGroup:     id.logs,
		// The text format leaves each log line unchanged, which embedded metrics require.
		LoggingFormat: awslambda.LoggingFormat_TEXT,
	}
}

func logGroupOf(f plan.Function) string { return "/aws/lambda/" + f.Name }

// newFunction creates a function. Its role gets the given statements. The role also gets access to the destinations in f.Reach,
// to the secrets, buckets and schemas that the handler reads, and to f.Grants.
func (s *Stage) newFunction(scope constructs.Construct, f plan.Function, statements ...statement) awslambda.Function {
	id := s.newIdentity(scope, new(logGroupOf(f)), s.removal())
	code := s.binaries[f.Package]
	env := map[string]*string{}
	for name, value := range s.plan.Environment(f, s.at, code.hash) {
		env[name] = &value
	}
	props := id.functionProps(code)
	props.FunctionName, props.Environment = &f.Name, &env
	props.MemorySize, props.Timeout = new(float64(f.MemoryMB)), seconds(f.Timeout)
	props.ReservedConcurrentExecutions = optional(float64(f.ReservedConcurrency))
	if f.Tracing {
		props.Tracing = awslambda.Tracing_ACTIVE // CDK adds the permissions
	}
	if f.MayLoop {
		props.RecursiveLoop = awslambda.RecursiveLoop_ALLOW
	}
	function := awslambda.NewFunction(scope, new("Function"), props)
	s.functions[f.Name] = function
	for i, arn := range f.Layers {
		function.AddLayers(awslambda.LayerVersion_FromLayerVersionArn(scope, new("Layer"+strconv.Itoa(i)), &arn))
	}

	statements = slices.Concat(statements, s.reachStatements(f.Reach), s.handlerStatements(f), []statement{s.onStageKey("sqs", "s3", "dynamodb")})
	for _, g := range f.Grants {
		statements = append(statements, allow(g.Actions, g.Resources...))
	}
	grant(function, statements...)
	exemptWildcards(id.role, archivePrefixes())
	for _, bucket := range f.PayloadBuckets {
		exemptWildcards(id.role, payloadObjects(bucket))
	}
	if f.GlueSchemas {
		exemptWildcards(id.role, anyResource("A message names its schema version by id alone, and Glue authorizes that only on every resource."))
	}
	if f.Tracing {
		exemptWildcards(id.role, anyResource("X-Ray's actions take no resource."))
	}

	switch {
	case f.InCluster:
		joinVPC(function, s.Cluster.vpc, s.Cluster.network)
	case f.VPC != nil:
		joinVPC(function, *f.VPC, s.network)
	}
	for _, topic := range f.Reach.Topics {
		// SNS drops messages that are published before the subscriptions exist.
		function.Node().AddDependency(s.subscriptions[topic]...)
	}
	return function
}

func joinVPC(function awslambda.Function, vpc plan.VPC, endpoints constructs.Construct) {
	// Set the property directly, because the construct requires a whole VPC and Lambda needs only these ids.
	cfn(function).AddPropertyOverride(new("VpcConfig"), map[string]any{
		"SubnetIds":        jsii.Strings(vpc.SubnetIDs...),
		"SecurityGroupIds": jsii.Strings(vpc.SecurityGroupIDs...),
	})
	allowVPC(function.Role())
	// Without its endpoints, the function could receive messages but not retry or dead-letter them.
	function.Node().AddDependency(endpoints)
}
