package sidingcdk_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/infra/sidingcdk"
	"github.com/siding-dlq/siding/shared/entry/testkit"
	"github.com/siding-dlq/siding/shared/plan"
)

const root = "../.."

// scratch outlives any one test, as the stages in it are shared.
var scratch string

func TestMain(m *testing.M) {
	// Most of these tests wait, for CDK or for a program, so all may start at once.
	err := flag.Set("test.parallel", "100")
	if err == nil {
		scratch, err = os.MkdirTemp("", "siding-infra-")
	}
	if err == nil {
		err = errors.Join(isolate(), shareBuilds())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	defer jsii.Close()
	m.Run()
}

// isolate keeps these tests, and all that they start, away from any real account.
func isolate() error {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "CDK_") {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_ACCESS_KEY_ID":           "test",
		"AWS_SECRET_ACCESS_KEY":       "test",
		"AWS_REGION":                  emulatorRegion,
		"AWS_ENDPOINT_URL":            "http://127.0.0.1:0",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"CDK_HOME":                    filepath.Join(scratch, "cdk-home"),
		"CDK_DISABLE_CLI_TELEMETRY":   "true",
		"CDK_DISABLE_VERSION_CHECK":   "true",
		// CDK makes much short-lived garbage, which a larger young generation collects less often.
		"NODE_OPTIONS": strings.TrimSpace(os.Getenv("NODE_OPTIONS") + " --max-semi-space-size=64"),
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// inCDK is held for every call into CDK, which is not safe for concurrent use.
var inCDK sync.Mutex

// stage is a stage file after synthesis.
type stage struct {
	plan *plan.Plan
	// file is the template, and dir the assembly that holds it and the assets.
	file, dir string
	// complaints are the warnings and errors of CDK and cdk-nag.
	complaints any
	template
}

var stages = map[string]func() (*stage, error){
	"dev":     synthesizeOnce(fromFile("../stages/dev.yaml")),
	"prod":    synthesizeOnce(fromFile("../stages/prod.yaml")),
	"local":   synthesizeOnce(fromFile("../stages/local.yaml")),
	"full":    synthesizeOnce(fromFile("testdata/stages/full.yaml")),
	"streams": synthesizeOnce(fromFile("testdata/stages/streams.yaml")),
	"msk":     synthesizeOnce(mskExamples),
}

func fromFile(name string) func() (*plan.Plan, error) {
	return func() (*plan.Plan, error) { return plan.Load(name) }
}

// slowFirst makes the stage that the slowest test starts from before any other.
func slowFirst() { _, _ = stages["prod"]() } // that test reports any error

func stageNamed(t *testing.T, name string) *stage {
	t.Helper()
	testkit.Require(t, "node")
	slowFirst()
	s, err := stages[name]()
	require.NoError(t, err)
	return s
}

func forEachStage(t *testing.T, test func(t *testing.T, s *stage)) {
	t.Helper()
	for name := range stages {
		t.Run(name, func(t *testing.T) { test(t, stageNamed(t, name)) })
	}
}

func synthesizeOnce(load func() (*plan.Plan, error)) func() (*stage, error) {
	return sync.OnceValues(func() (*stage, error) {
		p, err := load()
		if err != nil {
			return nil, err
		}
		inCDK.Lock()
		defer inCDK.Unlock()
		app := validatingApp(p)
		made, err := sidingcdk.NewStack(app, p, sidingcdk.Props{Root: root})
		if err != nil {
			return nil, err
		}
		return assemble(app, made.Stack, p)
	})
}

// noStackTraces is the context key that stops CDK from recording where each resource was made, which is slow.
const noStackTraces = "aws:cdk:disable-creation-stack-traces"

// validatingApp returns an app in which what CDK's own template checks find is an error, not a warning.
func validatingApp(p *plan.Plan) awscdk.App {
	return awscdk.NewApp(&awscdk.AppProps{
		Outdir:  new(filepath.Join(scratch, p.Stage)),
		Context: &map[string]any{"@aws-cdk/core:validateAgainstDefaultRules": true, noStackTraces: true},
	})
}

// assemble synthesizes an app under cdk-nag's AwsSolutions pack.
func assemble(app awscdk.App, stack awscdk.Stack, p *plan.Plan) (*stage, error) {
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	notes := assertions.Annotations_FromStack(stack) // this synthesizes
	s := &stage{plan: p, file: filepath.Join(*app.Outdir(), *stack.TemplateFile()), dir: *app.Outdir()}
	s.complaints = slices.Concat(
		*notes.FindError(new("*"), assertions.Match_AnyValue()),
		*notes.FindWarning(new("*"), assertions.Match_AnyValue()),
	)
	var err error
	s.template, err = readTemplate(s.file, place{account: "123456789012", region: "eu-west-1", bucket: "archive"})
	return s, err
}

func (s *stage) consumer(t *testing.T, name string) plan.Consumer {
	t.Helper()
	c, ok := s.plan.Consumer(name)
	require.True(t, ok, "there is no consumer %s", name)
	return c
}
