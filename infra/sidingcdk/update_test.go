package sidingcdk_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
)

// configured returns the configurer's resources of one kind, Queue or Mapping.
func (tpl template) configured(kind string) (found []resource) {
	for _, r := range tpl.all(typeCustom) {
		if r.Properties[kind] != nil {
			found = append(found, r)
		}
	}
	return found
}

func synthesizeOwn(t *testing.T, app awscdk.App, stack awscdk.Stack, text string) template {
	t.Helper()
	_, err := sidingcdk.NewStage(stack, "Siding", parse(t, text), sidingcdk.Props{Root: root})
	require.NoError(t, err)
	tpl, err := readTemplate(filepath.Join(*app.Synth(nil).Directory(), *stack.TemplateFile()), place{"123456789012", "eu-west-1", "archive"})
	require.NoError(t, err)
	return tpl
}

func TestTwoExistingQueuesAndStrictOrderWithoutAthena(t *testing.T) {
	t.Parallel()
	app, stack := ownStack(t)
	stack.Node().SetContext(new("siding:athena"), "false")
	tpl := synthesizeOwn(t, app, stack, `
retain: false
consumers:
  a: {handler: ./functions/drill, sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:a"}}
  b: {handler: ./functions/drill, sqs: {arn: "arn:aws:sqs:eu-west-1:123456789012:b.fifo"}, strict_order: true}
`)
	assert.Empty(t, tpl.all("AWS::Glue::Database"))

	// Each has a policy of its own, which is made before it and deleted after it.
	require.Len(t, tpl.configured("Queue"), 2)
	for _, r := range tpl.configured("Queue") {
		var p policy
		for _, id := range r.DependsOn {
			if tpl.Resources[id].Type == typePolicy {
				p = append(p, policyIn(t, tpl.Resources[id])...)
			}
		}
		arn := decode[struct{ ARN string }](t, r.Properties["Queue"]).ARN
		assert.ElementsMatch(t, on(arn, "sqs:GetQueueAttributes", "sqs:SetQueueAttributes"), p.of("sqs"))
	}

	plain, strict := tpl.policyOf(t, "siding-own-a"), tpl.policyOf(t, "siding-own-b")
	for _, action := range []string{"s3:GetObject", "s3:PutObject", "s3:DeleteObject"} {
		assert.True(t, strict.allows(request{action, "arn:aws:s3:::archive/parked/b/key", nil}), action)
		assert.False(t, strict.allows(request{action, "arn:aws:s3:::archive/parked/bb/key", nil}), action)
		assert.False(t, plain.allows(request{action, "arn:aws:s3:::archive/parked/a/key", nil}), action)
	}
}

func TestLambdaCanDeleteTheInterfacesOfAFunctionThatLeftItsVPC(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "prod")
	for _, f := range s.plan.Functions() {
		p, fromCode := s.policyOf(t, f.Name), keys{"lambda:SourceFunctionArn": {s.arn("lambda", "function:"+f.Name)}}
		for _, action := range []string{"ec2:DescribeNetworkInterfaces", "ec2:DeleteNetworkInterface"} {
			assert.True(t, p.allows(request{action, "*", nil}), f.Name)
			assert.False(t, p.allows(request{action, "*", fromCode}), f.Name)
		}
	}
}

// A rollback deletes the new retry queue, with whatever has been moved to it.
func TestAnExistingSourceIsReadOnlyOnceEveryFunctionIsMade(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	manifest := s.named(t, "AWS::SSM::Parameter", "/siding/full/stage")
	for _, f := range s.plan.Functions() {
		assert.Contains(t, manifest.DependsOn, s.named(t, typeFunction, f.Name).id)
	}
	for _, r := range []resource{
		only(t, s.configured("Queue")), only(t, s.where(typeMapping, "Queues", "orders")),
		only(t, s.where(typeMapping, "EventSourceArn", s.arn("sqs", "billing"))),
		only(t, s.where(typeSubscription, "TopicArn", "arn:aws:sns:eu-west-1:999999999999:prices.fifo")),
	} {
		assert.Contains(t, r.DependsOn, manifest.id, r.id)
	}
}

func TestASecondPolicyIsRefusedUntilTheContextAllowsIt(t *testing.T) {
	t.Parallel()
	text := "retain: false\nconsumers:\n"
	for i := range 8 {
		text += fmt.Sprintf(`  c%d: {handler: ./functions/drill, rabbitmq: {queue: q%[1]d, endpoint: "amqps://b.example.com:5671",
    broker: "arn:aws:mq:eu-west-1:123456789012:broker:main:b-0a", secret: "arn:aws:secretsmanager:eu-west-1:123456789012:secret:%s%[1]d-AbC123"}}
`, i, strings.Repeat("s", 450))
	}
	app, stack := ownStack(t)
	other := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())})
	_, err := sidingcdk.NewStack(other, parse(t, text), sidingcdk.Props{Root: root})
	require.ErrorContains(t, err, `add "siding:policies:own": 2 to the context`)

	stack.Node().SetContext(new("siding:policies:own"), 2)
	tpl := synthesizeOwn(t, app, stack, text)
	assert.Len(t, strings.Fields(tpl.output(t, "OperatorPolicies")), 2)
	assert.Len(t, tpl.policyFor(t, "Operator").of("secretsmanager"), 8)
}
