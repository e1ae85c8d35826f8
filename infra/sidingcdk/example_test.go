package sidingcdk_test

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/siding-dlq/siding/infra/sidingcdk"
	"github.com/siding-dlq/siding/shared/plan"
)

// addSiding is the example in docs/guides/deploy.md.
func addSiding(stack awscdk.Stack, stageFile string, invoices awss3.IBucket, checkout, onCall awsiam.IRole) error {
	p, err := plan.Load(stageFile)
	if err != nil {
		return err
	}
	stage, err := sidingcdk.NewStage(stack, "Siding", p, sidingcdk.Props{})
	if err != nil {
		return err
	}
	orders := stage.Consumers["orders"]
	invoices.GrantRead(orders.Function, nil)
	orders.Function.AddEnvironment(new("INVOICES"), invoices.BucketName(), nil)
	orders.Source.GrantSendMessages(checkout)
	for _, policy := range stage.OperatorPolicies {
		onCall.AddManagedPolicy(policy)
	}
	return nil
}
