package sidingcdk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
	"github.com/siding-dlq/siding/shared/plan"
)

// The limits of CloudFormation and IAM.
const (
	stackResources    = 500
	templateBytes     = 1_000_000
	managedPolicySize = 6144
	rolePoliciesSize  = 10240
)

// plainStage has consumers with the longest names, and no option that adds to one.
func plainStage(consumers int) (*plan.Plan, error) {
	text := "retain: false\nalarms: {email: on-call@example.com}\nconsumers:\n"
	for i := range consumers {
		text += fmt.Sprintf("  %s%02d: {handler: ./functions/drill}\n", strings.Repeat("c", 51), i)
	}
	return plan.Parse("big", "big.yaml", []byte(text))
}

func TestTheLargestStageFitsAndHasNothingThatItDidNotAskFor(t *testing.T) {
	t.Parallel()
	const most, each = 20, 23
	_, err := plainStage(most + 1)
	require.ErrorContains(t, err, "second stage")
	p, err := plainStage(most)
	require.NoError(t, err)

	app, _ := ownStack(t)
	made, err := sidingcdk.NewStack(app, p, sidingcdk.Props{Root: root})
	require.NoError(t, err)
	file := filepath.Join(*app.Synth(nil).Directory(), *made.Stack.TemplateFile())
	tpl, err := readTemplate(file, place{account: "123456789012", region: "ap-southeast-2", bucket: strings.Repeat("b", 63)})
	require.NoError(t, err)

	assert.LessOrEqual(t, len(tpl.Resources), stackResources)
	assert.Greater(t, len(tpl.Resources)+each, stackResources, "one more would fit")
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(templateBytes))
	for limit, resourceType := range map[int]string{managedPolicySize: typeManaged, rolePoliciesSize: typePolicy} {
		for _, r := range tpl.all(resourceType) {
			assert.LessOrEqual(t, len(toJSON(t, r.Properties["PolicyDocument"])), limit, r.id)
		}
	}
	assert.Equal(t, "SidingCLIOperator1", tpl.output(t, "OperatorPolicies")[:len("SidingCLIOperator1")])
	assert.Len(t, made.OperatorPolicies, 1)
	operator := tpl.policyFor(t, "Operator")
	for _, c := range p.Consumers {
		assert.True(t, operator.allows(request{"sqs:SendMessage", tpl.arn("sqs", c.Retry.Name), nil}))
		assert.False(t, operator.allows(request{"sqs:SendMessage", tpl.arn("sqs", c.DLQ.Name), nil}))
		assert.True(t, operator.allows(request{"lambda:InvokeFunction", tpl.arn("lambda", "function:"+c.Function.Name), nil}))
	}

	counts := map[string]int{}
	for _, r := range tpl.Resources {
		counts[r.Type]++
	}
	// CDK's own function empties the bucket.
	assert.Equal(t, map[string]int{
		typeQueue: 3 * most, "AWS::SQS::QueuePolicy": 3 * most, typeMapping: 3 * most, typeAlarm: 9*most + 2,
		typeFunction: most + 2, "AWS::IAM::Role": most + 2, typePolicy: most + 1, typeLogGroup: most + 1, "AWS::SSM::Parameter": most + 1,
		typeBucket: 1, "AWS::S3::BucketPolicy": 1, typeCustom: 1, typeTable: 1,
		typeTopic: 1, "AWS::SNS::TopicPolicy": 1, typeSubscription: 1, "AWS::CloudWatch::Dashboard": 1,
		"AWS::Events::Rule": 1, "AWS::Lambda::Permission": 1,
		"AWS::Glue::Database": 1, "AWS::Glue::Table": 1, "AWS::Athena::WorkGroup": 1, "AWS::Athena::NamedQuery": 3,
		typeManaged: len(made.OverviewPolicies) + len(made.ReadOnlyPolicies) + len(made.OperatorPolicies) + len(made.ErasePolicies),
	}, counts)
}
