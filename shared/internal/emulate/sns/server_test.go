package sns_test

import (
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesns "github.com/siding-dlq/siding/shared/internal/emulate/sns"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

type (
	attributes = map[string]types.MessageAttributeValue
	entry      = types.PublishBatchRequestEntry
)

type fixture struct {
	*fakesns.Server
	t       *testing.T
	queues  *fakesqs.Server
	client  *sns.Client
	dropped chan error
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, queues: fakesqs.New(fakesqs.Options{}), dropped: make(chan error, 1)}
	f.Server = fakesns.New(f.queues.Client(), func(err error) { f.dropped <- err })
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.client = sns.New(sns.Options{Region: fakesqs.Region, BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}})
	return f
}

// subscription makes the queue and its DLQ.
func (f *fixture) subscription(name, policy string) fakesns.Subscription {
	create := func(name string) string {
		in := &sqs.CreateQueueInput{QueueName: &name}
		if strings.HasSuffix(name, ".fifo") {
			in.Attributes = map[string]string{"FifoQueue": "true"}
		}
		out, err := f.queues.Client().CreateQueue(f.t.Context(), in)
		require.NoError(f.t, err)
		return *out.QueueUrl
	}
	return fakesns.Subscription{QueueURL: create(name), DLQURL: create("dlq-" + name), FilterPolicy: []byte(policy)}
}

func (f *fixture) receive(url string) (bodies []string, messages []sqstypes.Message) {
	out, err := f.queues.Client().ReceiveMessage(f.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: 10, MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"All"},
	})
	require.NoError(f.t, err)
	for _, m := range out.Messages {
		bodies = append(bodies, *m.Body)
	}
	return bodies, out.Messages
}

// batch gives the entries that have no id their index.
func (f *fixture) batch(topic string, entries ...entry) (*sns.PublishBatchOutput, error) {
	entries = append([]entry{}, entries...)
	for i := range entries {
		if entries[i].Id == nil {
			entries[i].Id = new(strconv.Itoa(i))
		}
	}
	return f.client.PublishBatch(f.t.Context(), &sns.PublishBatchInput{TopicArn: &topic, PublishBatchRequestEntries: entries})
}

func with(name, dataType, value string) entry {
	return entry{Message: new("body " + value), MessageAttributes: attributes{name: {DataType: &dataType, StringValue: &value}}}
}

func TestDeliveryIsRaw(t *testing.T) {
	f := newFixture(t)
	sub := f.subscription("q", "null")
	require.NoError(t, f.AddTopic("t", sub))
	const body = "<é> & +%20\r\n"
	out, err := f.client.Publish(t.Context(), &sns.PublishInput{TopicArn: new("t"), Message: new(body), MessageAttributes: attributes{
		"b": {DataType: new("Binary"), BinaryValue: []byte{0, 255}}, "n": {DataType: new("Number"), StringValue: new("-1.5")},
	}})
	require.NoError(t, err)
	bodies, messages := f.receive(sub.QueueURL)
	require.Equal(t, []string{body}, bodies)
	assert.Equal(t, []byte{0, 255}, messages[0].MessageAttributes["b"].BinaryValue)
	assert.Equal(t, "-1.5", *messages[0].MessageAttributes["n"].StringValue)
	assert.NotEqual(t, *out.MessageId, *messages[0].MessageId, "a queue gives its own id")
}

func TestFilters(t *testing.T) {
	f := newFixture(t)
	sub := f.subscription("q", `{"k":["7", {"prefix":"a."}, {"suffix":".z"}]}`)
	require.NoError(t, f.AddTopic("t", sub))
	out, err := f.batch("t", with("k", "String", "7"), with("k", "String", "a.b"), with("k", "String", "y.z"), with("k", "String.Array", `[1,"a.c"]`),
		with("k", "String", "A.b"), with("k", "String", "77"), with("k", "Number", "7"), with("other", "String", "a.d"))
	require.NoError(t, err)
	assert.Len(t, out.Successful, 8)
	bodies, _ := f.receive(sub.QueueURL)
	assert.Equal(t, []string{"body 7", "body a.b", "body y.z", `body [1,"a.c"]`}, bodies)

	for _, policy := range []string{`{"k":[]}`, `{"k":"a"}`, `{"k":[{"near":"a"}]}`, `{"k":["a"` + strings.Repeat(`,"a"`, 150) + `]}`} {
		sub.FilterPolicy = []byte(policy)
		require.ErrorContains(t, f.AddTopic("u", sub), "filter policy", policy)
	}
}

func TestWhatAQueueRefusesGoesToItsDLQ(t *testing.T) {
	f := newFixture(t)
	down, up := f.subscription("down", ""), f.subscription("up", "")
	require.NoError(t, f.AddTopic("t", down, up))
	f.queues.SetHook(func(c fakesqs.Call) fakesqs.Fault {
		return fakesqs.Fault{Fail: c.Queue == "down" && c.Action == "SendMessage"}
	})
	_, err := f.batch("t", entry{Message: new("m")})
	require.NoError(t, err)
	for url, want := range map[string][]string{down.QueueURL: nil, down.DLQURL: {"m"}, up.QueueURL: {"m"}, up.DLQURL: nil} {
		bodies, _ := f.receive(url)
		assert.Equal(t, want, bodies, url)
	}
	assert.Empty(t, f.dropped)

	require.NoError(t, f.AddTopic("u", up))
	_, err = f.batch("u", entry{Message: new("SNS takes \x01, and SQS does not")})
	require.NoError(t, err)
	assert.Len(t, f.dropped, 1)
}

func TestFIFO(t *testing.T) {
	f := newFixture(t)
	ordered, standard := f.subscription("q.fifo", ""), f.subscription("q", "")
	require.ErrorContains(t, f.AddTopic("t", ordered), "only a FIFO topic")
	require.NoError(t, f.AddTopic("t.fifo", ordered, standard))
	keyed := func(body, id string) entry {
		return entry{Message: &body, MessageGroupId: new("g"), MessageDeduplicationId: &id}
	}
	out, err := f.batch("t.fifo", keyed("a", "1"), keyed("repeat", "1"), keyed("b", "2"), keyed("no id", ""), entry{Message: new("no group"), MessageDeduplicationId: new("3")})
	require.NoError(t, err)
	assert.Len(t, out.Failed, 2)
	require.Len(t, out.Successful, 3)
	assert.Equal(t, out.Successful[0].MessageId, out.Successful[1].MessageId)
	for _, sub := range []fakesns.Subscription{ordered, standard} {
		bodies, messages := f.receive(sub.QueueURL)
		require.Equal(t, []string{"a", "b"}, bodies)
		assert.Equal(t, "g", messages[0].Attributes["MessageGroupId"])
	}
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	sub := f.subscription("q", "")
	require.NoError(t, f.AddTopic("t", sub))
	small, half := entry{Message: new("m")}, entry{Message: new(strings.Repeat("x", 128<<10))}
	for code, entries := range map[string][]entry{
		"EmptyBatchRequest":            nil,
		"TooManyEntriesInBatchRequest": slices.Repeat([]entry{small}, 11),
		"BatchRequestTooLong":          {half, half, small},
		"BatchEntryIdsNotDistinct":     {small, {Id: new("0"), Message: new("m")}},
		"InvalidBatchEntryId":          {{Id: new("a b"), Message: new("m")}},
	} {
		_, err := f.batch("t", entries...)
		require.ErrorContains(t, err, code)
	}
	_, err := f.batch("unknown", small)
	require.ErrorContains(t, err, "NotFound")
	_, err = f.client.Publish(t.Context(), &sns.PublishInput{TopicArn: new("t"), Message: new(strings.Repeat("x", 256<<10+1))})
	require.ErrorContains(t, err, "too long")

	out, err := f.batch("t", entry{Message: new("")}, entry{Message: new("\xff")}, entry{Message: new("m"), MessageDeduplicationId: new("d")},
		with("AWS.x", "String", "v"), with("a..b", "String", "v"), with("a", "Text", "v"), with("a", "String", ""), with("a", "Number", "x"))
	require.NoError(t, err)
	assert.Len(t, out.Failed, 8)
	bodies, _ := f.receive(sub.QueueURL)
	assert.Empty(t, bodies)

	out, err = f.batch("t", half, half)
	require.NoError(t, err)
	assert.Len(t, out.Successful, 2)
}
