package sqs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// world is a server on a clock that the test moves.
type world struct {
	testing.TB
	*sqs.Client
	server *fakesqs.Server
	now    time.Time
	sent   int
}

func newWorld(tb testing.TB) *world { return newLimitedWorld(tb, fakesqs.Limits{}) }

func newLimitedWorld(tb testing.TB, limits fakesqs.Limits) *world {
	w := &world{TB: tb, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.server = fakesqs.New(fakesqs.Options{Now: func() time.Time { return w.now }, Limits: limits})
	w.Client = w.server.Client()
	return w
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func (w *world) create(name string, pairs ...string) (*sqs.CreateQueueOutput, error) {
	attributes := map[string]string{}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		attributes[pairs[i]] = pairs[i+1]
	}
	return w.CreateQueue(w.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
}

func (w *world) queue(name string, pairs ...string) *string {
	out, err := w.create(name, pairs...)
	require.NoError(w, err)
	return out.QueueUrl
}

func redriveTo(dlq string, receives int) string {
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, fakesqs.ARN(dlq), receives)
}

// send puts each body, on a FIFO queue, in the group of its first letter.
func (w *world) send(url *string, bodies ...string) {
	for _, body := range bodies {
		in := &sqs.SendMessageInput{QueueUrl: url, MessageBody: &body}
		if w.sent++; strings.HasSuffix(*url, ".fifo") {
			in.MessageGroupId, in.MessageDeduplicationId = aws.String(body[:1]), aws.String(fmt.Sprint(w.sent))
		}
		_, err := w.SendMessage(w.Context(), in)
		require.NoError(w, err)
	}
}

func (w *world) receive(url *string, limit int32) []types.Message {
	out, err := w.ReceiveMessage(w.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: url, MaxNumberOfMessages: limit, MessageAttributeNames: []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	require.NoError(w, err)
	return out.Messages
}

func (w *world) one(url *string) types.Message {
	messages := w.receive(url, 1)
	require.Len(w, messages, 1)
	return messages[0]
}

func (w *world) bodies(url *string) string {
	var bodies []string
	for _, m := range w.receive(url, 10) {
		bodies = append(bodies, *m.Body)
	}
	return strings.Join(bodies, " ")
}

func (w *world) remove(url *string, m types.Message) error {
	_, err := w.DeleteMessage(w.Context(), &sqs.DeleteMessageInput{QueueUrl: url, ReceiptHandle: m.ReceiptHandle})
	return err
}

func (w *world) hide(url *string, m types.Message, seconds int32) error {
	_, err := w.ChangeMessageVisibility(w.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: url, ReceiptHandle: m.ReceiptHandle, VisibilityTimeout: seconds})
	return err
}

// depths are the visible, in-flight and delayed counts.
func (w *world) depths(url *string) string {
	out, err := w.GetQueueAttributes(w.Context(), &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []types.QueueAttributeName{"All"}})
	require.NoError(w, err)
	const name = "ApproximateNumberOfMessages"
	return out.Attributes[name] + " " + out.Attributes[name+"NotVisible"] + " " + out.Attributes[name+"Delayed"]
}

func entries(bodies ...string) (all []types.SendMessageBatchRequestEntry) {
	for i, body := range bodies {
		all = append(all, types.SendMessageBatchRequestEntry{Id: aws.String(fmt.Sprint(i)), MessageBody: &body})
	}
	return all
}

func code(err error) string {
	var api interface{ ErrorCode() string }
	if errors.As(err, &api) {
		return strings.TrimPrefix(api.ErrorCode(), "AWS.SimpleQueueService.")
	}
	return fmt.Sprint(err)
}
