package adopt

import (
	"strconv"
	"strings"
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
		{ID: "m", Body: destination, Origin: message.Origin{SQS: `{"MessageDeduplicationId":"m"}`}}, // redriven between FIFO queues
		{Body: `{"source":"lambda","detail":` + destination + `}`, Attributes: message.Attributes{{Name: "RULE_ARN", Value: "arn"}}},
		{Body: destination, Attributes: message.Attributes{{Name: "ErrorCode", Value: "200"}}},
		{Body: destination, Attributes: message.Attributes{{Name: "a-consumers-own-error", Value: "boom"}}},
		{Body: `{"Type":"Notification","TopicArn":"t","MessageAttributes":{"ErrorCode":{"Value":"200"}},"Message":` + strconv.Quote(destination) + `}`},
		{Body: strings.Replace(destination, "RetriesExhausted", "Success", 1)},
		{Body: `{"requestContext":{"stage":"prod"},"requestPayload":1}`},
		{Body: `requestContext`},
	} {
		got, err := Payload(m)
		require.NoError(t, err)
		assert.Equal(t, m, got)
	}
}

func TestAnEditIsEitherTheWrapperOrThePayload(t *testing.T) {
	schedule := scheduled(`{"QueueUrl":"u","MessageBody":"old","MessageGroupId":"g"}`, "false")
	request := `{"QueueUrl":"other","MessageBody":"new","MessageGroupId":"g"}`
	for _, bare := range []string{"new", event, `{"Message":"hello","to":"ann"}`, `{"Type":"Notification","TopicArn":"t","Message":"hello"}`} {
		got, err := EditedPayload(schedule, bare)
		require.NoError(t, err, bare)
		assert.Equal(t, message.Message{Body: bare, Key: "g"}, got)
	}
	for _, bom := range []string{"", "\ufeff"} {
		got, err := EditedPayload(schedule, bom+request+"\r\n")
		require.NoError(t, err)
		assert.Equal(t, message.Message{Body: "new", Key: "g"}, got)

		got, err = EditedPayload(message.Message{Body: destination}, bom+destination+"\r\n")
		require.NoError(t, err)
		assert.Equal(t, event, got.Body)
	}
	_, err := EditedPayload(schedule, `{"QueueUrl":"u","MessageBody":{"not":"a string"}}`)
	assert.ErrorIs(t, err, ErrNoMessage)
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
