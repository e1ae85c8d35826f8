package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

// Local runs a plan on a local stack until the test ends.
func Local(t *testing.T, p *plan.Plan) (Target, *local.Stack) {
	t.Helper()
	return LocalWith(t, local.Options{Plan: p})
}

// LocalWith is like Local, but takes options, such as external brokers. It overwrites o.Dir, o.Logs and o.Progress.
func LocalWith(t *testing.T, o local.Options) (Target, *local.Stack) {
	t.Helper()
	target, stack := host(t, o, local.Start)
	for _, c := range o.Plan.Consumers {
		if slices.Contains([]string{"drill", "drill-fifo", "drill-kafka"}, c.Name) {
			target.Consumers = append(target.Consumers, c.Name)
		}
	}
	return target, stack
}

// Attached runs a plan's functions on this machine until the test ends. Use it if the plan was deployed to an emulator that
// cannot run functions.
func Attached(t *testing.T, p *plan.Plan, endpoint string) (Target, *local.Stack) {
	t.Helper()
	return host(t, local.Options{Plan: p}, func(ctx context.Context, o local.Options) (*local.Stack, error) {
		return local.Attach(ctx, endpoint, o)
	})
}

func host(t *testing.T, o local.Options, start func(context.Context, local.Options) (*local.Stack, error)) (Target, *local.Stack) {
	t.Helper()
	logs := &logBuffer{}
	o.Dir, o.Logs, o.Progress = testtool.Root(t), logs, t.Output()
	stack, err := start(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, stack.Close())
		if t.Failed() {
			t.Logf("the functions' warnings and errors:\n%s", logs.warnings())
		}
	})
	return Target{Stage: o.Plan.Stage, Config: stack.Config(), Logs: logs.read}, stack
}

// logBuffer collects a local stack's log. Each Write is one line.
type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

func (b *logBuffer) read(context.Context, string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.lines), nil
}

func (b *logBuffer) warnings() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(b.lines), func(line string) bool {
		return strings.Contains(line, `"level":"INFO"`) || strings.Contains(line, `"_aws"`)
	}), "")
}

// Deployed returns the target for a deployed stage, whose functions are already running and log to CloudWatch.
func Deployed(stage string, cfg aws.Config) Target {
	return Target{Stage: stage, Config: cfg, Logs: func(ctx context.Context, function string) ([]string, error) {
		return cloudWatchLines(ctx, cfg, function)
	}}
}

func cloudWatchLines(ctx context.Context, cfg aws.Config, function string) ([]string, error) {
	found, err := lambda.NewFromConfig(cfg).GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &function})
	if err != nil {
		return nil, err
	}
	group := aws.String("/aws/lambda/" + function)
	if logging := found.Configuration.LoggingConfig; logging != nil && logging.LogGroup != nil {
		group = logging.LogGroup
	}
	var lines []string
	pages := cloudwatchlogs.NewFilterLogEventsPaginator(cloudwatchlogs.NewFromConfig(cfg), &cloudwatchlogs.FilterLogEventsInput{LogGroupName: group},
		func(o *cloudwatchlogs.FilterLogEventsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if _, nothingYet := errors.AsType[*types.ResourceNotFoundException](err); nothingYet {
			break
		}
		if err != nil {
			return nil, err
		}
		for _, event := range page.Events {
			lines = slices.AppendSeq(lines, strings.Lines(aws.ToString(event.Message)))
		}
	}
	return lines, nil
}
