package sidingcdk_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/plan"
)

// ownStack holds CDK for the rest of the test, and returns a team's own stack.
func ownStack(t *testing.T) (awscdk.App, awscdk.Stack) {
	t.Helper()
	testkit.Require(t, "node")
	slowFirst()
	inCDK.Lock()
	t.Cleanup(inCDK.Unlock)
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir:  new(t.TempDir()),
		Context: &map[string]any{noStackTraces: true},
		// In this app its findings would be only warnings, which no test reads.
		BuiltinCloudFormationValidation: new(false),
	})
	return app, awscdk.NewStack(app, new("Team"), nil)
}

func parse(t *testing.T, text string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse("own", "own.yaml", []byte(text))
	require.NoError(t, err)
	return p
}

func TestConstructsDropIntoAnExistingApp(t *testing.T) {
	t.Parallel()
	app, stack := ownStack(t)
	role := func(id string) awsiam.IRole {
		return awsiam.NewRole(stack, &id, &awsiam.RoleProps{RoleName: &id, AssumedBy: awsiam.NewAccountRootPrincipal()})
	}
	// The team's bucket has the id that Siding gives its own.
	invoices := awss3.NewBucket(stack, new("Archive"), &awss3.BucketProps{BucketName: new("invoices")})
	require.NoError(t, addSiding(stack, "testdata/stages/shop.yaml", invoices, role("checkout"), role("on-call")))
	s, err := assemble(app, stack, nil)
	require.NoError(t, err)

	assert.Equal(t, "invoices", s.environment(t, "siding-shop-orders")["INVOICES"])
	assert.True(t, s.policyOf(t, "siding-shop-orders").allows(request{"s3:GetObject", "arn:aws:s3:::invoices/a", nil}))
	assert.True(t, policyIn(t, only(t, s.where(typePolicy, "Roles", "checkout"))).allows(request{"sqs:SendMessage", s.arn("sqs", "siding-shop-orders"), nil}))
	assert.Equal(t, []any{s.output(t, "OperatorPolicies")}, s.named(t, "AWS::IAM::Role", "on-call").Properties["ManagedPolicyArns"])
	assert.NotContains(t, toJSON(t, s.Resources["SidingArchive11735F4F"].Properties["LifecycleConfiguration"]), "letters")
	assert.Regexp(t, `AwsSolutions-IAM5\[Resource::.{6}Archive\w+\.Arn.{6}/\*\]`, toJSON(t, s.complaints),
		"Siding's exemptions do not hide a team's own wildcards")
}

func TestWhatCannotBeBuiltIsAnError(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"consumers: {a: {handler: ./functions/none}}":                       "build ./functions/none for function siding-own-a",
		"consumers: {a: {handler: ./shared/letter}}":                        "build ./shared/letter for function siding-own-a",
		"{region: eu-west-1, consumers: {a: {handler: ./functions/drill}}}": "stage own pins region eu-west-1: give stack Team the same",
	} {
		t.Run(want, func(t *testing.T) {
			_, stack := ownStack(t)
			_, err := sidingcdk.NewStage(stack, "Siding", parse(t, text), sidingcdk.Props{Root: root})
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestARefusalByCDKIsAnError(t *testing.T) {
	t.Parallel()
	app, _ := ownStack(t)
	awscdk.NewStack(app, new("siding-own"), nil)
	_, err := sidingcdk.NewStack(app, parse(t, "consumers: {a: {handler: ./functions/drill}}"), sidingcdk.Props{Root: root})
	assert.ErrorContains(t, err, "There is already a Construct with name 'siding-own'")
}

func TestStackIsPinnedToTheStagesAccountAndRegion(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"full": "aws://123456789012/eu-west-1", "prod": "aws://unknown-account/unknown-region"} {
		manifest, err := os.ReadFile(filepath.Join(stageNamed(t, name).dir, "manifest.json"))
		require.NoError(t, err)
		assert.Contains(t, string(manifest), `"environment": "`+want+`"`)
	}
}

func TestAppExplainsABadStage(t *testing.T) {
	t.Parallel()
	testkit.Require(t, "node")
	project := t.TempDir()
	app := filepath.Join(project, "app")
	said, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", app, "../app").CombinedOutput()
	require.NoError(t, err, "%s", said)
	require.NoError(t, os.MkdirAll(filepath.Join(project, "infra/stages"), 0o750))
	require.NoError(t, os.WriteFile(filepath.Join(project, "infra/stages/bad.yaml"),
		[]byte("retian: true\nconsumers:\n  a:\n    handler: ./a\n    memory: 1\n"), 0o600))

	for context, want := range map[string]string{
		`{}`:               "(?m)^name a stage with `-c stage=NAME`: infra/stages has bad\n$",
		`{"stage":"../x"}`: `(?m)^there is no stage "../x": infra/stages has bad\n$`,
		`{"stage":"bad"}`:  `(?s)bad.yaml:1.*retian.*bad.yaml:5.*memory`,
	} {
		cmd := exec.CommandContext(t.Context(), app)
		cmd.Dir = project
		cmd.Env = append(cmd.Environ(), "CDK_CONTEXT_JSON="+context, "CDK_OUTDIR="+t.TempDir())
		said, _ := cmd.CombinedOutput()
		assert.Equal(t, 1, cmd.ProcessState.ExitCode())
		assert.Regexp(t, want, string(said))
		assert.NotContains(t, string(said), "goroutine")
	}
}
