package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Source is all that the suite needs to know of what a consumer reads. It
// reaches the broker as any producer would, and not through Siding's publisher.
type Source struct {
	Kind message.Source
	// Ordered says that a key's messages keep their order. Only then do they get keys.
	Ordered bool
	// Attributes are the most awkward ones that the source can carry, in the form that a letter must show.
	Attributes message.Attributes
	// Publish sends each message's body, key and attributes, in order, and
	// returns the IDs that the consumer will see.
	Publish func(ctx context.Context, messages []message.Message) (ids []string, err error)
	// Backlog counts what is not yet acknowledged, in flight or not.
	Backlog func(ctx context.Context) (int, error)
}

// tenAttributes is as many as SQS allows, which leaves Siding no room for one of its own.
var tenAttributes = message.Attributes{
	{Name: "Upper", Type: "String", Value: "sorts first"},
	{Name: "binary", Type: "Binary", Value: "\x00\xff\xe9\n"},
	{Name: "binary-text", Type: "Binary", Value: "happens to be text"},
	{Name: "binary.png", Type: "Binary.png", Value: "\x89PNG"},
	{Name: "number", Type: "Number", Value: "9007199254740993"},
	{Name: "number.float", Type: "Number.float", Value: "-1.5"},
	{Name: "string", Type: "String", Value: "<a href=\"x\">é\t😀</a>"},
	{Name: "string-base64", Type: "String", Value: "AAAA"},
	{Name: "string.json", Type: "String.json", Value: `{"a":null}`},
	{Name: "z_last", Type: "String", Value: " "},
}

func sqsSource(client *sqs.Client, queue settings.Queue) Source {
	return Source{
		Kind: message.SQS, Ordered: queue.FIFO, Attributes: tenAttributes,
		Publish: func(ctx context.Context, messages []message.Message) ([]string, error) {
			return enqueue(ctx, client, queue, messages)
		},
		Backlog: func(ctx context.Context) (int, error) { return depth(ctx, client, queue) },
	}
}

// enqueue sends ten at a time, so that messages next to each other tend to share a batch.
func enqueue(ctx context.Context, client *sqs.Client, queue settings.Queue, messages []message.Message) (ids []string, err error) {
	for chunk := range slices.Chunk(messages, 10) {
		in := &sqs.SendMessageBatchInput{QueueUrl: &queue.URL}
		for i, m := range chunk {
			entry := types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &m.Body, MessageAttributes: sqsAttributes(m.Attributes)}
			if queue.FIFO {
				entry.MessageGroupId, entry.MessageDeduplicationId = &m.Key, new(rand.Text())
			}
			in.Entries = append(in.Entries, entry)
		}
		out, err := client.SendMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		if len(out.Failed) > 0 {
			return nil, errors.New(aws.ToString(out.Failed[0].Message))
		}
		// The ids are single digits.
		slices.SortFunc(out.Successful, func(a, b types.SendMessageBatchResultEntry) int { return strings.Compare(*a.Id, *b.Id) })
		for _, sent := range out.Successful {
			ids = append(ids, aws.ToString(sent.MessageId))
		}
	}
	return ids, nil
}

func sqsAttributes(attributes message.Attributes) map[string]types.MessageAttributeValue {
	if len(attributes) == 0 {
		return nil
	}
	values := map[string]types.MessageAttributeValue{}
	for _, a := range attributes {
		value := types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
		if strings.HasPrefix(a.Type, "Binary") {
			value.StringValue, value.BinaryValue = nil, []byte(a.Value)
		}
		values[a.Name] = value
	}
	return values
}

func depth(ctx context.Context, client *sqs.Client, queue settings.Queue) (total int, err error) {
	counts := []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages,
		types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
		types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
	}
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &queue.URL, AttributeNames: counts})
	if err != nil {
		return 0, err
	}
	for _, name := range counts {
		n, err := strconv.Atoi(out.Attributes[string(name)])
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
