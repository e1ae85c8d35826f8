// Configurer is the custom resource for two things that CloudFormation cannot do: set the attributes
// of a queue that it does not own, and update a RabbitMQ mapping that has a virtual host.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/aws/aws-lambda-go/cfn"
	runtime "github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

const (
	// answerTime is reserved before the deadline, to report a failure to CloudFormation.
	answerTime = 20 * time.Second
	// With these values, a call is retried for about two minutes.
	maxAttempts, maxPause = 25, 5 * time.Second
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	runtime.Start(cfn.LambdaWrap(newConfigurer(cfg, maxPause).handle))
}

type configurer struct {
	sqs    *sqs.Client
	lambda *lambda.Client
}

// newConfigurer returns a configurer whose clients retry two extra errors.
// A call may be denied because the role's policy is only seconds old, or refused because the mapping is still being updated.
func newConfigurer(cfg aws.Config, pause time.Duration) configurer {
	cfg.Retryer = func() aws.Retryer {
		return retry.AddWithErrorCodes(retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = maxAttempts, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return pause, nil })
		}), "AccessDenied", "AccessDeniedException", "ResourceInUseException")
	}
	return configurer{sqs.NewFromConfig(cfg), lambda.NewFromConfig(cfg)}
}

// properties are a custom resource's properties. Either Queue or Mapping is set.
type properties struct {
	Queue   *queueSettings
	Mapping *mappingSettings
}

// handle returns the resource's physical id, which is the only state that CloudFormation keeps for the resource. If an update
// returns a new id, CloudFormation later sends a delete request for the old id.
func (c configurer) handle(ctx context.Context, event cfn.Event) (id string, attributes map[string]any, err error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerTime))
		defer cancel()
	}
	id = event.PhysicalResourceID
	var now, before properties
	if err := errors.Join(convert(event.ResourceProperties, &now), convert(event.OldResourceProperties, &before)); err != nil {
		return id, nil, fmt.Errorf("read the resource's properties: %w", err)
	}
	switch deleting := event.RequestType == cfn.RequestDelete; {
	case now.Queue != nil && deleting:
		err = c.restoreQueue(ctx, id, *now.Queue)
	case now.Queue != nil:
		id, err = c.configureQueue(ctx, id, *now.Queue)
	case now.Mapping != nil && !deleting:
		return c.updateMapping(ctx, id, *now.Mapping, before.Mapping)
	}
	return id, nil, err
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}
