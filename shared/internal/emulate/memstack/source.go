package memstack

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// broker is an in-memory source other than SQS.
type broker interface {
	// publish adds a message, and returns the ID that the consumer will see.
	publish(m message.Message, now time.Time) (id string, _ error)
	// backlog returns how many messages are not yet acknowledged.
	backlog() int
	// newPoller returns a poller that starts at the first unacknowledged message.
	newPoller(Function) Poller
}

// brokers has a function for each kind of source other than SQS. Each returns nil unless the
// consumer reads that kind of source.
var brokers = []func(*Consumer) broker{openKafka, openRabbitMQ, openStream}

// Publish puts m's body, key and attributes on the consumer's source, as a
// plain producer would, and returns its ID.
func (r *Consumer) Publish(m message.Message) (string, error) {
	switch {
	case r.broker != nil:
		return r.broker.publish(m, r.Now())
	case r.Settings.Queues.Source.URL != "":
		return r.Send(r.Settings.Queues.Source, m)
	default: // a dead-letter handler, which reads only its retry queue
		m.ID = rand.Text()
		return m.ID, r.Sender().SendEnvelopes(context.Background(), []handoff.Envelope{{Born: r.Now(), Message: m}}, r.Now())[0]
	}
}

// Send sends m to any of the stage's queues, and returns its ID.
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
		in.MessageAttributes[a.Name] = fakesqs.AttributeValue(cmp.Or(a.Type, "String"), a.Value)
	}
	out, err := s.Deps.SQS.API.SendMessage(context.Background(), in)
	if err != nil {
		return "", err
	}
	return *out.MessageId, nil
}

// Backlog returns how many messages on the consumer's broker are not yet acknowledged.
func (r *Consumer) Backlog() int {
	if r.broker == nil {
		return 0
	}
	return r.broker.backlog()
}
