package sidingcdk

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/settings"
)

// operatorTag marks the queues that a large stage's operators may send to, and the functions that they
// may invoke. Its value is the stage's name.
const operatorTag = "siding:operator"

// fitPolicies splits statements into managed policies. It returns an error if they need more than one policy, unless the CDK
// context allows more. Users attach a policy only once, so they would not notice a second policy until the CLI was denied
// access.
func (s *Stage) fitPolicies(statements []statement) ([][]statement, error) {
	owned := s.ownedByARN(statements)
	policies := splitIntoPolicies(statements)
	if len(policies) > 1 {
		policies = splitIntoPolicies(s.shorten(statements, owned))
	}
	key := "siding:policies:" + s.plan.Stage
	allowed, _ := strconv.Atoi(fmt.Sprint(s.Construct.Node().TryGetContext(&key)))
	if len(policies) > max(allowed, 1) {
		return nil, fmt.Errorf("stage %s names so many existing queues, keys, secrets or topics that the CLI's permissions need %d IAM policies: "+
			"add \"%s\": %[2]d to the context in cdk.json, and after the deploy attach every ARN in the stack's Policies outputs",
			s.plan.Stage, len(policies), key)
	}
	return policies, nil
}

// ownedResource is a queue or function that the stage creates.
type ownedResource struct {
	construct constructs.IConstruct
	// pattern matches the resource's ARN. It also matches resources of any stage whose name starts with this stage's name.
	pattern string
}

// ownedByARN returns the queues and functions that the stage creates.
// It also modifies statements: CDK tokens for those resources are replaced with literal ARNs, whose length can be measured.
func (s *Stage) ownedByARN(statements []statement) map[string]ownedResource {
	owned, spelled := map[string]ownedResource{}, map[string]string{}
	add := func(c constructs.IConstruct, token, service, kind, name string) {
		spelled[token] = s.arn(service, kind+name)
		owned[spelled[token]] = ownedResource{c, s.arn(service, kind+settings.ResourceName(s.plan.Stage, "*"))}
	}
	for name, queue := range s.queues {
		if *awscdk.Resource_IsOwnedResource(queue) {
			add(queue, *queue.QueueArn(), "sqs", "", name)
		}
	}
	for name, function := range s.functions {
		add(function, *function.FunctionArn(), "lambda", "function:", name)
	}
	for _, each := range statements {
		for i, resource := range each.resources {
			if arn, ok := spelled[resource]; ok {
				each.resources[i] = arn
			}
		}
	}
	return owned
}

// shorten makes statements smaller. Where they list the stage's own resources, it tags those resources and grants by the tag.
// Only one permission becomes wider: reading queue attributes is allowed on every queue in the account and region.
func (s *Stage) shorten(statements []statement, owned map[string]ownedResource) (short []statement) {
	for _, each := range statements {
		for _, resource := range each.resources {
			one := each
			one.resources = []string{resource}
			if slices.Equal(each.actions, measureActions) {
				one.resources = []string{s.arn("sqs", "*")}
			} else if own, ok := owned[resource]; ok && each.operator == "" {
				awscdk.Tags_Of(cfn(own.construct)).Add(new(operatorTag), &s.plan.Stage, nil)
				one = allow(each.actions, own.pattern).when("StringEquals", "aws:ResourceTag/"+operatorTag, s.plan.Stage)
			}
			short = append(short, one)
		}
	}
	return short
}
