package adopt

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	event       = `{"total": 12345678901234567890, "名": "<a>"}`
	lambdaFacts = `"requestContext":{"functionArn":"arn:aws:lambda:eu-west-1:111122223333:function:f","condition":"RetriesExhausted"}`
	destination = `{` + lambdaFacts + `,"requestPayload":` + event + `}`
)

func scheduled(body, truncated string) message.Message {
	return message.Message{Body: body, Attributes: message.Attributes{{Name: "IS_PAYLOAD_TRUNCATED", Value: truncated}, {Name: "SCHEDULE_ARN", Value: "arn"}}}
}

func TestAReplaySendsThePayloadOfAWrapper(t *testing.T) {
	for name, m := range map[string]message.Message{
		"a destination":           {Body: destination},
		"a destination on SNS":    {Body: `{"Type":"Notification","TopicArn":"t","Message":` + strconv.Quote(destination) + `}`},
		"a destination on a bus":  {Body: `{"source":"lambda","detail":` + destination + `}`},
		"a schedule for a queue":  scheduled(`{"QueueUrl":"u","MessageBody":`+strconv.Quote(event)+`}`, "false"),
		"a schedule for a topic":  scheduled(`{"TopicArn":"t","Message":`+strconv.Quote(event)+`}`, "false"),
		"a schedule for Lambda":   scheduled(`{"FunctionName":"f","Payload":`+strconv.Quote(event)+`}`, "false"),
		"a message of no wrapper": {Body: event},
	} {
		got, err := Payload(m)
		require.NoError(t, err, name)
		assert.Equal(t, message.Message{Body: event}, got, name)
	}

	got, err := Payload(scheduled(`{"MessageBody":"b","MessageGroupId":"g","MessageAttributes":{"a":{"DataType":"Binary","BinaryValue":"/w=="}}}`, "false"))
	require.NoError(t, err)
	assert.Equal(t, message.Message{Body: "b", Key: "g", Attributes: message.Attributes{{Name: "a", Type: "Binary", Value: "\xff"}}}, got)
}

func TestWhatOnlyLooksLikeAWrapperIsSentWhole(t *testing.T) {
	for _, m := range []message.Message{
		{Body: destination, Origin: message.Origin{SQS: `{"DeadLetterQueueSourceArn":"arn:aws:sqs:eu-west-1:111122223333:failures"}`}},
		{Body: `{"requestContext":{"stage":"prod"},"requestPayload":1}`},
		{Body: `requestContext`},
	} {
		got, err := Payload(m)
		require.NoError(t, err)
		assert.Equal(t, m, got)
	}
}

func TestAWrapperWithoutItsPayloadIsRefused(t *testing.T) {
	for _, c := range []struct {
		message.Message
		want error
	}{
		{scheduled(`{"MessageBody":"the start"}`, "true"), ErrTruncated},
		{scheduled(`{"InstanceIds":["i-1"]}`, "false"), ErrNoMessage},
		{message.Message{Body: `{` + lambdaFacts + `,"KinesisBatchInfo":{}}`}, ErrNoPayload},
		{message.Message{Body: `{"failedMessages":[]}`, Attributes: message.Attributes{{Name: "SUBSCRIBER_ARN", Value: "arn"}}}, ErrNoPayload},
	} {
		_, err := Payload(c.Message)
		assert.ErrorIs(t, err, c.want, c.Body)
	}
}
