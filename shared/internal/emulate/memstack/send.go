package memstack

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Publish puts m's body, key and attributes on the consumer's source, as a
// plain producer would, and returns its ID.
func (r *Consumer) Publish(m message.Message) (string, error) {
	switch {
	case r.Topic != nil:
		return r.Topic.produce(m, r.Now()), nil
	case r.BrokerQueue != nil:
		return r.BrokerQueue.publish(m)
	case r.Settings.Queues.Source.URL != "":
		return r.Send(r.Settings.Queues.Source, m)
	default: // a dead-letter handler, which reads only its retry queue
		m.ID = rand.Text()
		return m.ID, r.Sender().SendEnvelopes(context.Background(), []handoff.Envelope{{Born: r.Now(), Message: m}}, r.Now())[0]
	}
}

// Send is Publish to any queue.
func (s *Stage) Send(queue settings.Queue, m message.Message) (string, error) {
	in := &sqs.SendMessageInput{QueueUrl: &queue.URL, MessageBody: &m.Body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	if m.Key != "" {
		in.MessageGroupId = &m.Key
	}
	if queue.FIFO {
		in.MessageDeduplicationId = aws.String(rand.Text())
	}
	if m.TraceHeader != "" {
		in.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			"AWSTraceHeader": {DataType: aws.String("String"), StringValue: &m.TraceHeader},
		}
	}
	for _, a := range m.Attributes {
		value := types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
		if a.Type == "" {
			value.DataType = aws.String("String")
		}
		if strings.HasPrefix(a.Type, "Binary") {
			value.StringValue, value.BinaryValue = nil, []byte(a.Value)
		}
		in.MessageAttributes[a.Name] = value
	}
	out, err := s.Deps.SQS.API.SendMessage(context.Background(), in)
	if err != nil {
		return "", err
	}
	return *out.MessageId, nil
}

// Backlog is how many messages the consumer's topic or broker queue has yet to
// have acknowledged.
func (r *Consumer) Backlog() int {
	switch {
	case r.Topic != nil:
		return r.Topic.lag()
	case r.BrokerQueue != nil:
		return r.BrokerQueue.depth()
	default:
		return 0
	}
}
