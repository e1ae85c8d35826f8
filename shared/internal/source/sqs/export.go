package sqs

import (
	"crypto/md5"
	"fmt"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/siding-dlq/siding/shared/message"
)

// EventOf implements source.Kind.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	if !message.IsText(m.Body) {
		return nil, fmt.Errorf("the body of %s is not text, so no SQS event can hold it", m.ID)
	}
	r := events.SQSMessage{
		MessageId:         m.ID,
		ReceiptHandle:     "exported",
		Body:              m.Body,
		Md5OfBody:         fmt.Sprintf("%x", md5.Sum([]byte(m.Body))),
		Attributes:        m.Origin.SQS.All(),
		MessageAttributes: map[string]events.SQSMessageAttribute{},
		EventSource:       "aws:sqs",
		EventSourceARN:    m.Origin.ARN,
	}
	if parts := strings.Split(m.Origin.ARN, ":"); len(parts) > 3 {
		r.AWSRegion = parts[3]
	}
	if r.Attributes == nil {
		r.Attributes = map[string]string{}
	}
	// With a higher receive count, the engine would treat the message as a suspect, or load its old history.
	r.Attributes["ApproximateReceiveCount"] = "1"
	delete(r.Attributes, "DeadLetterQueueSourceArn")
	for name, value := range map[string]string{"MessageGroupId": m.Key, "AWSTraceHeader": m.TraceHeader} {
		if value != "" {
			r.Attributes[name] = value
		}
	}
	for _, a := range m.Attributes {
		attribute := events.SQSMessageAttribute{DataType: a.Type, StringListValues: []string{}, BinaryListValues: [][]byte{}}
		if strings.HasPrefix(a.Type, "Binary") {
			attribute.BinaryValue = []byte(a.Value)
		} else {
			attribute.StringValue = &a.Value
		}
		r.MessageAttributes[a.Name] = attribute
	}
	return message.Marshal(events.SQSEvent{Records: []events.SQSMessage{r}})
}
