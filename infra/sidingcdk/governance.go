package sidingcdk

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// The permissions boundary and the tags must also be applied to providers. A provider is the function and role behind a custom
// resource. CDK puts providers at the top of the stack, outside the stage's construct.

func childIDs(c constructs.IConstruct) (ids []string) {
	for _, child := range *c.Node().Children() {
		ids = append(ids, *child.Node().Id())
	}
	return ids
}

func childrenExcept(c constructs.IConstruct, ids []string) []constructs.IConstruct {
	return slices.DeleteFunc(*c.Node().Children(), func(child constructs.IConstruct) bool { return slices.Contains(ids, *child.Node().Id()) })
}

func (s *Stage) addBoundary(providers []constructs.IConstruct) {
	arn := s.plan.PermissionsBoundary
	if arn == "" {
		return
	}
	if !strings.HasPrefix(arn, "arn:") {
		arn = "arn:" + *s.Stack.Partition() + ":iam::" + *s.Stack.Account() + ":policy/" + arn
	}
	policy := awsiam.ManagedPolicy_FromManagedPolicyArn(s.Construct, new("Boundary"), &arn)
	for _, scope := range append(slices.Clip(providers), s.Construct) {
		awsiam.PermissionsBoundary_Of(scope).Apply(policy)
	}
}

func (s *Stage) addTags(providers []constructs.IConstruct) {
	tag(s.Construct, s.plan.Tags)
	for _, c := range s.Consumers {
		tag(c.Construct, c.plan.Tags)
	}
	if len(s.plan.Tags) == 0 {
		return
	}
	// Some providers are made of untyped resources, which CDK's tagging skips.
	var list []any
	for _, key := range slices.Sorted(maps.Keys(s.plan.Tags)) {
		list = append(list, map[string]any{"Key": key, "Value": s.plan.Tags[key]})
	}
	for _, provider := range providers {
		for _, r := range resourcesOf(provider, "AWS::IAM::Role", "AWS::Lambda::Function") {
			r.AddPropertyOverride(new("Tags"), list)
		}
	}
}

func tag(scope constructs.IConstruct, tags map[string]string) {
	// Two resource types are not tagged. Changing a serverless cluster's tags makes CloudFormation replace it, which would lose
	// its records. A dashboard may not have tags in cfn-lint's schema.
	props := &awscdk.TagProps{ExcludeResourceTypes: jsii.Strings("AWS::MSK::ServerlessCluster", "AWS::CloudWatch::Dashboard")}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		awscdk.Tags_Of(scope).Add(&key, new(tags[key]), props)
	}
}
