package poller_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

type fixture struct {
	poller.SQS
	t      *testing.T
	server *fakesqs.Server
}

func newFixture(t *testing.T, name string, answer func([]events.SQSMessage) (string, error)) *fixture {
	f := &fixture{t: t, server: fakesqs.New(fakesqs.Options{})}
	f.Client, f.QueueARN = f.server.Client(), fakesqs.ARN(name)
	in := &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "600"}}
	if strings.HasSuffix(name, ".fifo") {
		in.Attributes["FifoQueue"], in.Attributes["ContentBasedDeduplication"] = "true", "true"
	}
	out, err := f.Client.(*sqs.Client).CreateQueue(t.Context(), in)
	require.NoError(t, err)
	f.QueueURL = *out.QueueUrl
	f.Invoke = func(_ context.Context, payload []byte) ([]byte, error) {
		var event events.SQSEvent
		assert.LessOrEqual(t, len(payload), poller.MaxEventBytes)
		if err := json.Unmarshal(payload, &event); err != nil {
			return nil, err
		}
		response, err := answer(event.Records)
		return []byte(response), err
	}
	return f
}

func (f *fixture) send(n, size int) {
	for i := range n {
		body := fmt.Sprint(i, strings.Repeat("x", size))
		_, err := f.Client.SendMessage(f.t.Context(), &sqs.SendMessageInput{QueueUrl: &f.QueueURL, MessageBody: &body, MessageGroupId: aws.String("g")})
		require.NoError(f.t, err)
	}
}

func (f *fixture) inFlight() string {
	const name = types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	out, err := f.Client.GetQueueAttributes(f.t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &f.QueueURL, AttributeNames: []types.QueueAttributeName{name}})
	require.NoError(f.t, err)
	return out.Attributes[string(name)]
}

// runFor runs the poller for a while, in a synctest bubble.
func (f *fixture) runFor(d time.Duration) {
	ctx, cancel := context.WithTimeout(f.t.Context(), d)
	defer cancel()
	f.Run(ctx)
}

func TestResponses(t *testing.T) {
	for response, left := range map[string]string{
		``: "0", `null`: "0", `{}`: "0", `{"batchItemFailures":[]}`: "0", `{"batchItemFailures":null}`: "0",
		`{"BatchItemFailures":[{"itemIdentifier":"ID"}]}`:                          "0",
		`{"batchItemFailures":[{"itemIdentifier":"ID"}]}`:                          "1",
		`{"batchItemFailures":[{"itemIdentifier":"ID"},{"itemIdentifier":"ID"}]}`:  "1",
		`{"batchItemFailures":[`:                                                   "3",
		`{"batchItemFailures":"ID"}`:                                               "3",
		`{"batchItemFailures":[{"itemIdentifier":""}]}`:                            "3",
		`{"batchItemFailures":[{"itemIdentifier":null}]}`:                          "3",
		`{"batchItemFailures":[{"ItemIdentifier":"ID"}]}`:                          "3",
		`{"batchItemFailures":[{"itemIdentifier":"ID"},{"itemIdentifier":"who"}]}`: "3",
	} {
		f := newFixture(t, "q", func(records []events.SQSMessage) (string, error) {
			return strings.ReplaceAll(response, "ID", records[1].MessageId), nil
		})
		f.send(3, 0)
		delivered, err := f.Step(t.Context())
		assert.Equal(t, 3, delivered)
		assert.Equal(t, left == "3", errors.Is(err, poller.ErrBadResponse), response)
		assert.Equal(t, left, f.inFlight(), response)
	}
}

func TestFailedInvocationDeletesNothing(t *testing.T) {
	f := newFixture(t, "q", func([]events.SQSMessage) (string, error) { return "", assert.AnError })
	f.send(2, 0)
	_, err := f.Step(t.Context())
	require.ErrorIs(t, err, poller.ErrInvoke)
	require.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, "2", f.inFlight())

	delivered, err := f.Step(t.Context())
	require.NoError(t, err, "an empty queue is no invocation")
	assert.Zero(t, delivered)
}

func TestEventIsLambdas(t *testing.T) {
	f := newFixture(t, "q", nil)
	sent, err := f.Client.SendMessage(t.Context(), &sqs.SendMessageInput{
		QueueUrl: &f.QueueURL, MessageBody: aws.String("<é>"),
		MessageAttributes: map[string]types.MessageAttributeValue{
			"s": {DataType: aws.String("String"), StringValue: aws.String("v")},
			"b": {DataType: aws.String("Binary.x"), BinaryValue: []byte{0, 255}},
		},
	})
	require.NoError(t, err)
	var payload []byte
	f.Invoke = func(_ context.Context, event []byte) ([]byte, error) {
		payload = event
		return nil, nil
	}
	_, err = f.Step(t.Context())
	require.NoError(t, err)

	var event events.SQSEvent
	require.NoError(t, json.Unmarshal(payload, &event))
	r := event.Records[0]
	assert.Contains(t, string(payload), "<é>")
	assert.JSONEq(t, fmt.Sprintf(`{"Records":[{
		"messageId":%q, "receiptHandle":%q, "body":"<é>", "md5OfBody":%q, "md5OfMessageAttributes":%q,
		"attributes":{"ApproximateReceiveCount":"1", "SenderId":"000000000000", "SentTimestamp":%q, "ApproximateFirstReceiveTimestamp":%q},
		"messageAttributes":{
			"s":{"stringValue":"v", "stringListValues":[], "binaryListValues":[], "dataType":"String"},
			"b":{"binaryValue":"AP8=", "stringListValues":[], "binaryListValues":[], "dataType":"Binary.x"}},
		"eventSource":"aws:sqs", "eventSourceARN":"arn:aws:sqs:us-east-1:000000000000:q", "awsRegion":"us-east-1"}]}`,
		*sent.MessageId, r.ReceiptHandle, *sent.MD5OfMessageBody, *sent.MD5OfMessageAttributes,
		r.Attributes["SentTimestamp"], r.Attributes["ApproximateFirstReceiveTimestamp"]), string(payload))
}

func TestBatchClosesAtSixMegabytes(t *testing.T) {
	t.Parallel()
	// The first of each event fails, which on FIFO must hold back the second event.
	for name, want := range map[string][]int{"q": {5, 2}, "q.fifo": {5}} {
		var sizes []int
		f := newFixture(t, name, func(records []events.SQSMessage) (string, error) {
			sizes = append(sizes, len(records))
			return `{"batchItemFailures":[{"itemIdentifier":"` + records[0].MessageId + `"}]}`, nil
		})
		f.send(7, 1<<20-1)
		_, err := f.Step(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, sizes, name)
	}
}

func TestBatchWaitsForItsWindowUnlessFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, batches := time.Now(), make(chan string, 10)
		f := newFixture(t, "q", func(records []events.SQSMessage) (string, error) {
			batches <- fmt.Sprint(len(records), " at ", time.Since(start))
			return "", nil
		})
		f.Mapping = poller.Mapping{BatchSize: 25, Window: 30 * time.Second}
		f.send(27, 0)
		time.AfterFunc(28500*time.Millisecond, func() { f.send(1, 0) })
		f.runFor(time.Minute)
		require.Len(t, batches, 2)
		assert.Equal(t, []string{"25 at 0s", "3 at 30s"}, []string{<-batches, <-batches})
		assert.Equal(t, "0", f.inFlight())
	})
}

func TestRunKeepsToItsConcurrencyAndOutlastsErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var starts []time.Duration
		start, errs := time.Now(), 0
		f := newFixture(t, "q", func([]events.SQSMessage) (string, error) {
			mu.Lock()
			starts = append(starts, time.Since(start)/time.Second)
			mu.Unlock()
			time.Sleep(time.Second)
			return "", nil
		})
		f.Mapping, f.OnError = poller.Mapping{BatchSize: 1, MaxConcurrency: 2}, func(error) { errs++ }
		f.send(5, 0)
		f.server.SetHook(func(fakesqs.Call) fakesqs.Fault { return fakesqs.Fault{Fail: time.Since(start) < time.Second} })
		f.runFor(time.Minute)
		slices.Sort(starts)
		assert.Equal(t, []time.Duration{1, 1, 2, 2, 3}, starts)
		assert.Equal(t, 4, errs)
	})
}
