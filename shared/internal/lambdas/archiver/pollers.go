package archiver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/settings"
)

// CheckPollers publishes a metric for each consumer of a broker whose event source mapping reports a problem. A poller that
// cannot connect invokes nothing and has no lag, so CloudWatch would otherwise show nothing.
func (a *Archiver) CheckPollers(ctx context.Context) (err error) {
	for _, consumer := range a.BrokerConsumers {
		if failure := a.checkPoller(ctx, consumer); failure != nil {
			err = errors.Join(err, fmt.Errorf("check the poller of %s: %w", consumer, failure))
		}
	}
	return err
}

func (a *Archiver) checkPoller(ctx context.Context, consumer string) error {
	var counts metrics.Set
	in := &lambda.ListEventSourceMappingsInput{FunctionName: new(settings.ResourceName(a.Stage.Name, consumer))}
	for pages := lambda.NewListEventSourceMappingsPaginator(a.Mappings, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, m := range page.EventSourceMappings {
			if hasProblem(m) {
				counts.Add(settings.MetricPollerProblems, 1)
			}
		}
	}
	return counts.Publish(a.deps.Output, a.Stage.Name, consumer, a.deps.Now())
}

// hasProblem reports whether a mapping needs attention. It ignores the last result of a mapping that a person disabled, because
// that result never changes. But a disabled Kinesis or DynamoDB mapping is always a problem: its records expire, and no Lambda
// metric shows that.
func hasProblem(m types.EventSourceMappingConfiguration) bool {
	source, _ := arn.Parse(aws.ToString(m.EventSourceArn)) // self-managed Kafka has none
	if (source.Service == "kinesis" || source.Service == "dynamodb") && aws.ToString(m.State) == "Disabled" {
		return true
	}
	reason := aws.ToString(m.StateTransitionReason)
	paused := aws.ToString(m.State) == "Disabled" && strings.HasPrefix(strings.ToUpper(reason), "USER")
	return !paused && (strings.HasPrefix(aws.ToString(m.LastProcessingResult), "PROBLEM") || strings.HasPrefix(reason, "PROBLEM"))
}
