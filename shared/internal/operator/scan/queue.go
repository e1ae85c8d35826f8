// Package scan copies any SQS queue's messages into a folder in the archive's format, and leaves them in the queue.
// During a replay, it also keeps the queue's messages hidden while some are sent and deleted.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Queue is an SQS queue, with a client for its region.
type Queue struct {
	settings.Queue
	Client *sqs.Client

	cfg           aws.Config
	redrivePolicy string
}

// Name returns the queue's name.
func (q Queue) Name() string { return settings.QueueNameOf(q.ARN) }

func (q Queue) batches() sqsio.Client { return sqsio.Client{API: q.Client} }

var regionInHost = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.`)

// Find looks up a queue by its name, URL or ARN. A URL or an ARN also gives the region.
func Find(ctx context.Context, cfg aws.Config, queue string) (Queue, error) {
	q, err := locate(ctx, cfg, queue)
	var out *sqs.GetQueueAttributesOutput
	if err == nil {
		out, err = q.Client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}})
	}
	if _, missing := errors.AsType[*types.QueueDoesNotExist](err); missing {
		return q, fmt.Errorf("there is no queue %q in %s for these credentials: check AWS_PROFILE and AWS_REGION, or list the DLQs with `siding scan`", queue, q.cfg.Region)
	} else if err != nil {
		return q, fmt.Errorf("find queue %q: %w", queue, err)
	}
	q.ARN, q.redrivePolicy = out.Attributes[string(types.QueueAttributeNameQueueArn)], out.Attributes[string(types.QueueAttributeNameRedrivePolicy)]
	if q.FIFO = settings.IsFIFO(q.ARN); q.FIFO {
		q.Client = paced(q.Client)
	}
	return q, nil
}

// fifoCallRate stays under a FIFO queue's limit of 300 calls a second for each action. Without it, a scan's parallel
// calls would be throttled for longer than the SDK retries.
const fifoCallRate = 280

// paced returns a client that makes at most fifoCallRate calls of each action in a second.
func paced(client *sqs.Client) *sqs.Client {
	var limiters sync.Map
	pace := func(stack *middleware.Stack) error {
		limiter, _ := limiters.LoadOrStore(stack.ID(), rate.NewLimiter(fifoCallRate, 1))
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Pace", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			if err := limiter.(*rate.Limiter).Wait(ctx); err != nil {
				return middleware.InitializeOutput{}, middleware.Metadata{}, err
			}
			return next.HandleInitialize(ctx, in)
		}), middleware.Before)
	}
	return sqs.New(client.Options(), sqs.WithAPIOptions(pace))
}

var errNoRegion = errors.New("no AWS region is set: set AWS_REGION")

// locate returns a Queue with its URL and client set. It calls SQS only if the queue is given by name.
func locate(ctx context.Context, cfg aws.Config, queue string) (Queue, error) {
	named, notARN := arn.Parse(queue)
	address, notURL := url.Parse(queue)
	isURL := notURL == nil && address.Host != ""
	if cfg.Region = cmp.Or(named.Region, cfg.Region); isURL {
		if region := regionInHost.FindStringSubmatch("." + address.Host); region != nil {
			cfg.Region = region[1]
		}
	}
	q := Queue{Client: sqs.NewFromConfig(cfg), cfg: cfg}
	switch {
	case cfg.Region == "":
		return q, errNoRegion
	case isURL:
		q.URL = queue
		return q, nil
	case notARN != nil:
		out, err := q.Client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &queue})
		if err == nil {
			q.URL = aws.ToString(out.QueueUrl)
		}
		return q, err
	case named.Service != "sqs":
		return q, errors.New("it is not the ARN of an SQS queue")
	default:
		service, err := sqs.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sqs.EndpointParameters{Region: &cfg.Region, Endpoint: cfg.BaseEndpoint})
		q.URL = service.URI.JoinPath(named.AccountID, named.Resource).String()
		return q, err
	}
}

// CheckUnused fails if the queue has a redrive policy, or a Lambda function that reads it.
// If the check for Lambda functions fails, it returns a note instead of an error, so the scan can go on.
func (q Queue) CheckUnused(ctx context.Context) (notes []string, _ error) {
	if q.redrivePolicy != "" {
		return nil, fmt.Errorf("%s cannot be scanned: it has a redrive policy, and each look counts as a receive, so a scan could move its messages to %s. Scan that queue instead",
			q.Name(), settings.QueueNameOf(deadLetterTarget(q.redrivePolicy)))
	}
	in := &lambda.ListEventSourceMappingsInput{EventSourceArn: &q.ARN}
	for pages := lambda.NewListEventSourceMappingsPaginator(lambda.NewFromConfig(q.cfg), in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return []string{fmt.Sprintf("Siding could not check whether a Lambda function reads %s, which takes lambda:ListEventSourceMappings.", q.Name())}, ctx.Err()
		}
		for _, m := range page.EventSourceMappings {
			if _, function, _ := strings.Cut(aws.ToString(m.FunctionArn), ":function:"); aws.ToString(m.State) != "Disabled" {
				return nil, fmt.Errorf("%s cannot be scanned: the Lambda function %s reads it, and a scan would hide messages from that function. Disable its mapping first", q.Name(), function)
			}
		}
	}
	return nil, nil
}
