package sidingcdk_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
)

const typeRole = "AWS::IAM::Role"

func tagsOf(t *testing.T, r resource) map[string]string {
	t.Helper()
	tags := map[string]string{}
	for _, tag := range decode[[]struct{ Key, Value string }](t, r.tags) {
		tags[tag.Key] = tag.Value
	}
	return tags
}

func TestBoundaryAndTagsReachCustomResourcesAndNothingOfTheTeams(t *testing.T) {
	t.Parallel()
	app, stack := ownStack(t)
	awsiam.NewRole(stack, new("Own"), &awsiam.RoleProps{RoleName: new("own"), AssumedBy: awsiam.NewAccountRootPrincipal()})
	_, err := sidingcdk.NewStage(stack, "Siding", parse(t, `
retain: false
permissions_boundary: boundary
tags: {team: shop}
consumers:
  a: {handler: ./functions/drill, kafka: {topic: in, cluster: create}}
`), sidingcdk.Props{Root: root})
	require.NoError(t, err)
	tpl, err := readTemplate(filepath.Join(*app.Synth(nil).Directory(), *stack.TemplateFile()), place{account: "123456789012", region: "eu-west-1"})
	require.NoError(t, err)

	// The consumer, the archiver, the watcher, the topic maker, and CDK's two that call AWS and empty the bucket.
	require.Len(t, tpl.all(typeFunction), 6)
	tagged := []string{typeRole, typeFunction, typeMapping, typeQueue, typeTopic, typeTable, typeBucket, typeLogGroup, typeAlarm}
	for _, r := range tpl.Resources {
		if !slices.Contains(tagged, r.Type) {
			continue
		}
		if r.name() == "own" {
			assert.NotContains(t, r.Properties, "PermissionsBoundary")
			assert.Empty(t, tagsOf(t, r))
			continue
		}
		assert.Equal(t, "shop", tagsOf(t, r)["team"], r.id)
		if r.Type == typeRole {
			assert.Equal(t, "arn:aws:iam::123456789012:policy/boundary", r.Properties["PermissionsBoundary"], r.id)
		}
	}
	assert.Nil(t, only(t, tpl.all(typeCluster)).tags)
	assert.Nil(t, only(t, tpl.all("AWS::CloudWatch::Dashboard")).tags)
}

func TestFunctionSettingsReachOnlyTheirConsumer(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	ordered, tuned := s.named(t, typeFunction, "siding-full-ordered"), s.named(t, typeFunction, "siding-full-tuned")
	assert.Equal(t, map[string]any{"Mode": "Active"}, ordered.Properties["TracingConfig"])
	assert.Equal(t, s.consumer(t, "ordered").Function.Layers, texts(ordered.Properties["Layers"]))
	assert.Equal(t, map[string]string{"team": "trading", "cost centre": "010", "siding:operator": "full"}, tagsOf(t, ordered))
	assert.NotContains(t, ordered.Properties, "ReservedConcurrentExecutions")

	assert.EqualValues(t, 25, tuned.Properties["ReservedConcurrentExecutions"])
	assert.Equal(t, map[string]string{"team": "shop", "cost centre": "010", "siding:operator": "full"}, tagsOf(t, tuned))
	assert.NotContains(t, tuned.Properties, "TracingConfig")
	assert.NotContains(t, tuned.Properties, "Layers")
	for _, role := range s.all(typeRole) {
		assert.Equal(t, s.plan.PermissionsBoundary, role.Properties["PermissionsBoundary"], role.id)
	}
}

func TestAConsumerMayReadItsOwnSecretsAndPayloads(t *testing.T) {
	t.Parallel()
	s := stageNamed(t, "full")
	secrets := s.consumer(t, "ordered").Function.Secrets
	stripe, token := secrets[0], secrets[1]
	via := func(service string) keys { return keys{"kms:ViaService": {service + ".eu-west-1.amazonaws.com"}} }
	own, other := s.policyOf(t, "siding-full-ordered"), s.policyOf(t, "siding-full-tuned")
	for _, r := range []request{
		{"secretsmanager:GetSecretValue", stripe.ARN, nil},
		{"kms:Decrypt", stripe.KMSKeyARN, via("secretsmanager")},
		{"ssm:GetParameter", s.arn("ssm", "parameter/shop/token"), nil},
		{"kms:Decrypt", token.KMSKeyARN, via("ssm")},
		{"s3:GetObject", "arn:aws:s3:::shop.payloads/a/b", nil},
		{"s3:ListBucket", "arn:aws:s3:::shop.payloads", nil},
		{"xray:PutTraceSegments", "*", nil},
	} {
		assert.True(t, own.allows(r), "%v", r)
		assert.False(t, other.allows(r), "%v", r)
	}
	for _, r := range []request{
		{"kms:Decrypt", stripe.KMSKeyARN, nil},
		{"kms:Decrypt", stripe.KMSKeyARN, via("ssm")},
		{"ssm:GetParameter", s.arn("ssm", "parameter/shop/token2"), nil},
		{"s3:DeleteObject", "arn:aws:s3:::shop.payloads/a/b", nil},
	} {
		assert.False(t, own.allows(r), "%v", r)
	}

	text, err := os.ReadFile(s.file)
	require.NoError(t, err)
	assert.NotContains(t, string(text), stripe.Local)
}
