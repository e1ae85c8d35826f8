package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	fakelambda "github.com/siding-dlq/siding/shared/internal/emulate/lambda"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// Attach is for a stage that was deployed to an emulator that cannot run functions. It runs the stage's
// functions on this machine. endpoint is the emulator's URL, which must be on loopback. The plan gives
// only the region and each function's name and package. Everything else is read from the emulator. The
// stack's own endpoint serves Lambda's Invoke, and forwards calls for other services to the emulator.
func Attach(ctx context.Context, endpoint string, o Options) (*Stack, error) {
	target, err := url.Parse(endpoint)
	if err != nil || !isLoopback(target.Hostname()) {
		return nil, fmt.Errorf("attach to %q: it must be an emulator's loopback URL, such as http://127.0.0.1:5000", endpoint)
	}
	if o.Debug != "" {
		return nil, errors.New("an attached stack cannot debug a consumer, because its timeouts are already deployed")
	}
	return open(ctx, o, func(s *Stack) ([]fakelambda.Function, error) {
		s.gateway.region = cmp.Or(o.Plan.Region, Region)
		s.gateway.stores = s.proxyTo(target)
		s.gateway.sqs, s.gateway.sns, s.gateway.tables, s.gateway.kinesis = s.gateway.stores, s.gateway.stores, s.gateway.stores, s.gateway.stores
		planned := o.Plan.Functions()
		functions := make([]fakelambda.Function, len(planned))
		for i, f := range planned {
			if functions[i], err = s.readBack(ctx, Config(endpoint, s.gateway.region), f); err != nil {
				return nil, fmt.Errorf("attach to function %s: %w", f.Name, err)
			}
		}
		return functions, nil
	})
}

// readBack builds a function and gives it the settings and mappings that were deployed.
func (s *Stack) readBack(ctx context.Context, cfg aws.Config, planned plan.Function) (f fakelambda.Function, err error) {
	client := lambda.NewFromConfig(cfg)
	out, err := client.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &planned.Name})
	if err != nil {
		return f, err
	}
	found := out.Configuration
	id, err := arn.Parse(aws.ToString(found.FunctionArn))
	if err != nil {
		return f, err
	}
	s.gateway.account = id.AccountID
	f = fakelambda.Function{Name: planned.Name, MemoryMB: int(aws.ToInt32(found.MemorySize)), Timeout: time.Duration(aws.ToInt32(found.Timeout)) * time.Second}
	if found.Environment != nil {
		f.Environment = found.Environment.Variables
	}
	if f.Binary, err = s.builder.Build(ctx, fakelambda.Target{Package: planned.Package}); err != nil {
		return f, err
	}
	pages := lambda.NewListEventSourceMappingsPaginator(client, &lambda.ListEventSourceMappingsInput{FunctionName: &planned.Name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return f, err
		}
		for _, m := range page.EventSourceMappings {
			p, err := pollerOf(ctx, sqs.NewFromConfig(cfg), m)
			if err != nil {
				return f, err
			}
			s.addQueueMapping(f.Name, p)
		}
	}
	return f, nil
}

func pollerOf(ctx context.Context, client *sqs.Client, m lambdatypes.EventSourceMappingConfiguration) (poller.SQS, error) {
	queueARN := aws.ToString(m.EventSourceArn)
	out, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: aws.String(settings.QueueNameOf(queueARN))})
	if err != nil {
		return poller.SQS{}, fmt.Errorf("find %s: %w", queueARN, err)
	}
	mapping := poller.Mapping{
		BatchSize: int(aws.ToInt32(m.BatchSize)),
		Window:    time.Duration(aws.ToInt32(m.MaximumBatchingWindowInSeconds)) * time.Second,
	}
	if m.ScalingConfig != nil {
		mapping.MaxConcurrency = int(aws.ToInt32(m.ScalingConfig.MaximumConcurrency))
	}
	return poller.SQS{Client: client, QueueARN: queueARN, QueueURL: aws.ToString(out.QueueUrl), Mapping: mapping}, nil
}
