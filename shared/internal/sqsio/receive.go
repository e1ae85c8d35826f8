package sqsio

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/message"
)

// MaxReceive is the most messages that one receive returns.
const MaxReceive = maxEntries

// Receive takes some of a queue's messages and hides them. It returns them as Lambda would deliver
// them, with a receipt handle for each. It waits up to a second, as a short poll can miss messages.
func (c Client) Receive(ctx context.Context, queueURL, queueARN string, hideFor time.Duration) (records []Record, handles []string, _ error) {
	out, err := c.API.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &queueURL, MaxNumberOfMessages: MaxReceive, WaitTimeSeconds: 1, VisibilityTimeout: seconds(hideFor),
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, nil, err
	}
	for _, m := range out.Messages {
		r := Record{MessageID: aws.ToString(m.MessageId), Body: aws.ToString(m.Body), QueueARN: queueARN, MessageAttributes: map[string]recordAttribute{}}
		system, _ := message.Marshal(m.Attributes) // a map of strings always encodes and decodes
		_ = r.System.UnmarshalJSON(system)
		for name, a := range m.MessageAttributes {
			r.MessageAttributes[name] = recordAttribute{DataType: aws.ToString(a.DataType), StringValue: a.StringValue, BinaryValue: a.BinaryValue}
		}
		// The SDK decodes a reply's strings into shared blocks of memory. Clone the handle, so that
		// keeping it does not keep a whole block alive.
		records, handles = append(records, r), append(handles, strings.Clone(aws.ToString(m.ReceiptHandle)))
	}
	return records, handles, nil
}
