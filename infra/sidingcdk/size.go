package sidingcdk

import (
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
)

// checkFit returns an error if the stack has more resources than CloudFormation allows. The plan has a similar check, but that
// check counts only the resources that always exist.
func (s *Stage) checkFit() error {
	total := 0
	for _, c := range *s.Stack.Node().FindAll(constructs.ConstructOrder_PREORDER) {
		if r, ok := c.(awscdk.CfnResource); ok && *r.Stack().Node().Path() == *s.Stack.Node().Path() {
			total++
		}
	}
	if total > plan.MaxStackResources {
		return fmt.Errorf("with stage %s the stack has %d resources, and CloudFormation allows %d; %s", s.plan.Stage, total, plan.MaxStackResources, plan.TooLargeAdvice)
	}
	return nil
}
