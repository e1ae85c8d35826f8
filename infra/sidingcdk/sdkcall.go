package sidingcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/customresources"
	"github.com/aws/constructs-go/constructs/v10"
)

// callAWS makes an AWS API call during the deploy, on creation and whenever the call changes. It is
// for operations that have no CloudFormation resource.
func (s *Stage) callAWS(scope constructs.Construct, id string, arn *string, call *customresources.AwsSdkCall) customresources.AwsCustomResource {
	if s.deployCaller == nil {
		s.deployCaller = s.newIdentity(constructs.NewConstruct(s.Construct, new("DeployCalls")), nil, awscdk.RemovalPolicy_DESTROY)
	}
	call.PhysicalResourceId = customresources.PhysicalResourceId_Of(arn)
	made := customresources.NewAwsCustomResource(scope, &id, &customresources.AwsCustomResourceProps{
		OnCreate:            call,
		OnUpdate:            call,
		Role:                s.deployCaller.role,
		LogGroup:            s.deployCaller.logs,
		InstallLatestAwsSdk: new(false),
		Policy:              customresources.AwsCustomResourcePolicy_FromSdkCalls(&customresources.SdkCallsPolicyOptions{Resources: &[]*string{arn}}),
	})
	useGenericType(made.Node().FindChild(new("Resource")))
	provider := made.Node().FindChild(new("Provider")).(awslambda.SingletonFunction)
	exempt(provider.PermissionsNode().DefaultChild().(awscdk.CfnResource), exemption{
		rule:   "L1",
		reason: "CDK supplies this function and chooses its runtime. It runs only during a deploy.",
	})
	return made
}
