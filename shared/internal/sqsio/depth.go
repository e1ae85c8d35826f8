package sqsio

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Depth holds SQS's approximate counts of the messages in a queue, and the queue's ARN.
type Depth struct {
	Ready, Delayed, InFlight int
	ARN                      string
}

// Total counts the messages in every state.
func (d Depth) Total() int { return d.Ready + d.Delayed + d.InFlight }

// Depth reads a queue's counts.
func (c Client) Depth(ctx context.Context, queueURL string) (d Depth, err error) {
	names := []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
		types.QueueAttributeNameApproximateNumberOfMessagesNotVisible, types.QueueAttributeNameQueueArn,
	}
	out, err := c.API.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &queueURL, AttributeNames: names})
	if err != nil {
		return Depth{}, err
	}
	for i, count := range []*int{&d.Ready, &d.Delayed, &d.InFlight} {
		if *count, err = strconv.Atoi(out.Attributes[string(names[i])]); err != nil {
			return Depth{}, fmt.Errorf("read %s: %w", names[i], err)
		}
	}
	d.ARN = out.Attributes[string(types.QueueAttributeNameQueueArn)]
	return d, nil
}
