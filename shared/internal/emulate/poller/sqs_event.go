package poller

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// record is a received SQS message, with the JSON that stands for it in an event.
type record struct {
	id, receiptHandle string
	json              []byte
}

// eventRecord is an SQS message in an event. The type in aws-lambda-go would write
// fields that Lambda leaves out.
type eventRecord struct {
	MessageID              string                    `json:"messageId"`
	ReceiptHandle          string                    `json:"receiptHandle"`
	Body                   string                    `json:"body"`
	Attributes             map[string]string         `json:"attributes"`
	MessageAttributes      map[string]eventAttribute `json:"messageAttributes"`
	MD5OfMessageAttributes *string                   `json:"md5OfMessageAttributes,omitempty"`
	MD5OfBody              string                    `json:"md5OfBody"`
	EventSource            string                    `json:"eventSource"`
	EventSourceARN         string                    `json:"eventSourceARN"`
	AWSRegion              string                    `json:"awsRegion"`
}

type eventAttribute struct {
	StringValue      *string   `json:"stringValue,omitempty"`
	BinaryValue      []byte    `json:"binaryValue,omitempty"`
	StringListValues [0]string `json:"stringListValues"`
	BinaryListValues [0]string `json:"binaryListValues"`
	DataType         string    `json:"dataType"`
}

func newRecord(m types.Message, queueARN string) record {
	_, afterService, _ := strings.Cut(queueARN, ":sqs:")
	region, _, _ := strings.Cut(afterService, ":")
	r := eventRecord{
		MessageID:              aws.ToString(m.MessageId),
		ReceiptHandle:          aws.ToString(m.ReceiptHandle),
		Body:                   aws.ToString(m.Body),
		Attributes:             m.Attributes,
		MessageAttributes:      map[string]eventAttribute{},
		MD5OfMessageAttributes: m.MD5OfMessageAttributes,
		MD5OfBody:              aws.ToString(m.MD5OfBody),
		EventSource:            "aws:sqs",
		EventSourceARN:         queueARN,
		AWSRegion:              region,
	}
	for name, a := range m.MessageAttributes {
		r.MessageAttributes[name] = eventAttribute{StringValue: a.StringValue, BinaryValue: a.BinaryValue, DataType: aws.ToString(a.DataType)}
	}
	return record{r.MessageID, r.ReceiptHandle, encode(r)}
}
