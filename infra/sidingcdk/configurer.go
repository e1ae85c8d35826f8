package sidingcdk

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/siding-dlq/siding/shared/plan"
)

// configurerTimeout leaves time for a new IAM policy to take effect.
const configurerTimeout = 5 * time.Minute

// configure adds a custom resource that is handled by the infra/configurer function. It also grants that function the needs
// statement.
//
// Each resource has a separate policy, which CloudFormation deletes after the resource.
// A shared policy would lose the permissions first, and the resource could then not undo its work.
func (s *Stage) configure(scope constructs.Construct, id string, properties map[string]any, needs statement) awscdk.CustomResource {
	if s.configurer == nil {
		s.configurer = s.newConfigurer()
	}
	scope = constructs.NewConstruct(scope, &id)
	policy := awsiam.NewPolicy(scope, new("Policy"), &awsiam.PolicyProps{
		Roles: &[]awsiam.IRole{s.configurer.Role()},
		Statements: &[]awsiam.PolicyStatement{
			awsiam.NewPolicyStatement(needs.props()),
			awsiam.NewPolicyStatement(allow([]string{"lambda:ListEventSourceMappings"}, "*").props()),
		},
	})
	exempt(cfn(policy), exemption{rule: "IAM5", reason: "Mappings are granted by their function, and listing them takes no resource."})
	resource := awscdk.NewCustomResource(scope, new("Resource"), &awscdk.CustomResourceProps{
		ServiceToken: s.configurer.FunctionArn(),
		// Without this, a function that cannot answer would block the deploy for an hour.
		ServiceTimeout: seconds(2 * configurerTimeout),
		Properties:     &properties,
	})
	resource.Node().AddDependency(policy)
	return resource
}

// newConfigurer builds and adds the configurer function. Like CDK, it reports an error by panicking, and NewStage recovers it.
func (s *Stage) newConfigurer() awslambda.Function {
	outdir, err := filepath.Abs(*awscdk.Stage_Of(s.Construct).Outdir())
	if err != nil {
		panic(err)
	}
	code, err := build(s.root, plan.ConfigurerPackage, filepath.Join(outdir, "siding-build", "configurer"))
	if err != nil {
		panic(fmt.Errorf("build %s: %w", plan.ConfigurerPackage, err))
	}
	scope := constructs.NewConstruct(s.Construct, new("Configurer"))
	id := s.newIdentity(scope, nil, awscdk.RemovalPolicy_DESTROY)
	props := id.functionProps(code)
	props.Timeout = seconds(configurerTimeout)
	return awslambda.NewFunction(scope, new("Function"), props)
}
