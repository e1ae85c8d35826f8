package payload

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

// Wrapper is a kind of JSON document that a service or a framework delivers in place of the
// message that a producer sent.
type Wrapper int

// The known wrappers.
const (
	SNSNotification Wrapper = iota
	SNSConfirmation
	S3PointerBody
	EventBridgeEvent
	CloudEventData
	CloudEventBase64
	DestinationRecord
	LambdaSNSEvent
	CeleryTask
	NServiceBusEnvelope
	MassTransitEnvelope
	DynamoDBRecord
	SendRequest
	PublishRequest
	InvokeRequest
	// Wrappers is how many there are.
	Wrappers
)

const snsKeys = "Type MessageId SequenceNumber TopicArn Subject Message MessageAttributes Timestamp " +
	"Signature SignatureVersion SigningCertURL SubscribeURL UnsubscribeURL Token"

var wrappers = [Wrappers]struct {
	// advice says what the wrapper is and how a handler gets the message itself.
	advice string
	// firstKeys lists the keys that may come first in the document, separated by spaces.
	firstKeys string
	// marker is text that every such document contains. A body without it is not parsed a second time.
	marker string
	// field is the dotted path of the payload.
	field string
	// readerKeys is a regular expression for keys. A Go type with a field for one of them is meant to read this wrapper.
	readerKeys string
	// open reports whether text is such a document, and returns what it holds.
	open func(text []byte) (content, bool)
}{
	SNSNotification: {
		advice:    "the body is an SNS notification: set sqs.unwrap_sns to true, or turn on raw message delivery for the subscription",
		firstKeys: snsKeys, marker: `TopicArn"`, field: "Message", readerKeys: "Message", open: openNotification,
	},
	SNSConfirmation: {
		advice:    "the body is an SNS subscription confirmation: open its SubscribeURL if the queue should be subscribed",
		firstKeys: snsKeys, marker: `Confirmation"`, readerKeys: "Message|SubscribeURL|Token", open: openConfirmation,
	},
	S3PointerBody: {
		advice: "the body is an extended client's pointer to a payload in S3: " +
			"add consumer.WithUnwrapper(s3payload.Unwrap), and name the bucket in payload_buckets",
		firstKeys: "s3BucketName s3Key", marker: `BucketName"`, readerKeys: "s3Key",
		open: func(text []byte) (content, bool) { return content{inS3: true}, isS3Pointer(text) },
	},
	EventBridgeEvent: {
		advice:    "the body is an EventBridge event: set the target's input path to $.detail, or give the type a Detail field",
		firstKeys: "version id detail-type source account time region resources detail replay-name",
		marker:    `"detail-type"`, field: "detail", readerKeys: "detail|detail-type", open: openEventBridge,
	},
	CloudEventData: {
		advice: "the body is a CloudEvent: route it with consumer.ByCloudEventType, or give the type a Data field",
		marker: cloudEventMarker, field: "data", readerKeys: "data|specversion", open: openCloudEvent(false),
	},
	CloudEventBase64: {
		advice: "the body is a CloudEvent with data_base64: route it with consumer.ByCloudEventType",
		marker: `_base64"`, field: "data_base64", readerKeys: "data_base64", open: openCloudEvent(true),
	},
	DestinationRecord: {
		advice:    "the body is the record of a Lambda destination: give the type a RequestPayload or a ResponsePayload field",
		firstKeys: "version timestamp requestContext requestPayload responseContext responsePayload",
		marker:    `"requestPayload"`, field: "requestPayload", readerKeys: "requestPayload|responsePayload|requestContext", open: openDestinationRecord,
	},
	LambdaSNSEvent: {
		advice:    "the body is the event that SNS sends to a Lambda function: take it as an events.SNSEvent",
		firstKeys: "Records", marker: `:sns"`, field: "Records.Sns.Message", readerKeys: "Records", open: openLambdaSNSEvent,
	},
	CeleryTask: {
		advice:    "the body is a Celery message: give the type a Body field of type []byte, which gets the task's arguments",
		firstKeys: "body content-encoding content-type headers properties", marker: `_encoding"`,
		field: "body", readerKeys: "body|headers", open: openCelery,
	},
	NServiceBusEnvelope: {
		advice:    "the body is an NServiceBus envelope: give the type a Body field of type []byte, which gets the message",
		firstKeys: "Headers Body S3BodyKey TimeToBeReceived ReplyToAddress", marker: "NServiceBus.",
		field: "Body", readerKeys: "Body|Headers", open: openNServiceBus,
	},
	MassTransitEnvelope: {
		advice:    "the body is a MassTransit envelope: give the type a Message field",
		firstKeys: "messageId requestId correlationId conversationId initiatorId sourceAddress destinationAddress messageType message headers host",
		marker:    "urn:message:", field: "message", readerKeys: "message|messageType", open: openMassTransit,
	},
	DynamoDBRecord: {
		advice:    "the body is a record of a DynamoDB stream: take it as a ddbstream.Change of your item's type",
		firstKeys: "eventID eventName eventVersion eventSource awsRegion dynamodb eventSourceARN userIdentity",
		marker:    `"aws:dynamodb"`, field: "dynamodb", readerKeys: "dynamodb|eventName", open: openDynamoDBRecord,
	},
	// Scheduler leaves these only in a DLQ. They have no firstKeys, so a handler's message is never checked for them.
	SendRequest:    {marker: `"QueueUrl"`, field: "MessageBody", open: openSendRequest},
	PublishRequest: {marker: `Arn"`, field: "Message", open: openPublishRequest},
	InvokeRequest:  {marker: `"FunctionName"`, field: "Payload", open: openInvokeRequest},
}

// content is what a wrapper holds.
type content struct {
	// body is nil if the wrapper holds no payload.
	body       *string
	attributes message.Attributes
	// inS3 is true if the wrapper only points to its payload.
	inS3 bool
}

// in returns m with the wrapper replaced by its content.
func (c content) in(m message.Message) message.Message {
	m.Body, m.Attributes = *c.body, slices.Concat(m.Attributes, c.attributes)
	return m
}

var byFirstKey = func() map[string][]Wrapper {
	index := map[string][]Wrapper{}
	for w := range Wrappers {
		for key := range strings.FieldsSeq(wrappers[w].firstKeys) {
			index[key] = append(index[key], w)
		}
	}
	return index
}()

// Candidates returns the wrappers that text may be, which for most bodies is none. It is quick enough to call for every
// message, because it decides by the first quoted string. In a wrapper, that string is one of the wrapper's keys, or an S3
// pointer's Java class name.
func Candidates(text []byte) []Wrapper {
	_, rest, _ := bytes.Cut(text, []byte(`"`))
	first, _, _ := bytes.Cut(rest, []byte(`"`))
	known := byFirstKey[string(first)]
	switch {
	case mayStartCloudEvent(first) && hasMarker(text, cloudEventMarker):
		return append([]Wrapper{CloudEventData, CloudEventBase64}, known...)
	case bytes.HasSuffix(first, []byte("S3Pointer")):
		return []Wrapper{S3PointerBody}
	default:
		return known
	}
}

// Advice says what the wrapper is and how a handler gets the message itself.
func (w Wrapper) Advice() string { return wrappers[w].advice }

// Field returns the dotted path of the field that holds the payload.
func (w Wrapper) Field() string { return wrappers[w].field }

// Matches reports whether text is a wrapper of this kind.
func (w Wrapper) Matches(text []byte) bool {
	_, ok := w.open(text)
	return ok
}

func (w Wrapper) open(text []byte) (content, bool) {
	if !hasMarker(text, wrappers[w].marker) {
		return content{}, false
	}
	return wrappers[w].open(text)
}

// hasMarker is bytes.Contains, but searches from a rare letter of the marker, which is several times quicker.
func hasMarker(text []byte, marker string) bool {
	rare := max(strings.IndexAny(marker, "qvy"), 0)
	for from := 0; ; from++ {
		i := bytes.Index(text[from:], []byte(marker[rare:]))
		if i < 0 {
			return false
		}
		if from += i; bytes.HasSuffix(text[:from], []byte(marker[:rare])) {
			return true
		}
	}
}

// WithoutPayload returns a copy of a wrapper's text with the payload replaced by the JSON value true, which is never a real
// payload. If a type decodes the copy and the original to the same value, it ignores the payload.
func (w Wrapper) WithoutPayload(text []byte) []byte {
	return regexp.MustCompile(`"(`+wrappers[w].readerKeys+`)"\s*:`).ReplaceAll(text, []byte(`${0}true,"":`))
}
