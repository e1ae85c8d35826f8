package registry

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// envelopeHandle is the receipt handle that marks an exported envelope. A producer can imitate an envelope's body and
// attributes, but cannot choose a receipt handle.
const envelopeHandle = "exported-envelope"

// ExportEvent returns a Lambda event that makes consumer c run m. Normally the event looks as if it came from m's source. If m
// never came from a source, or would expire, the event holds an envelope from c's retry queue instead.
func ExportEvent(c settings.DeployedConsumer, m message.Message) ([]byte, error) {
	expires, _ := m.Attributes.Time(message.AttributeExpiresAt) // keep an invalid value: it is the failure to reproduce
	if m.Origin.DeadLetter.Consumer == "" {                     // a time to live does not apply to a passed-on letter
		if m.Origin.CopyOf == "" && expires.IsZero() && c.TTL == 0 {
			return EventOf(m)
		}
		if !expires.IsZero() {
			m.Attributes = slices.DeleteFunc(slices.Clone(m.Attributes), func(a message.Attribute) bool { return a.Name == message.AttributeExpiresAt })
		}
		if c.TTL > 0 {
			m.Origin.SentAt = time.Time{} // the time to live then counts from the envelope's Born
		}
	}
	return enveloped(c, m)
}

// Readdress rewrites an exported envelope to come from c's retry queue, because a consumer opens
// envelopes only from there. Any other payload is returned unchanged.
func Readdress(c settings.DeployedConsumer, payload []byte) ([]byte, error) {
	m, isEnvelope, err := enclosed(payload)
	if !isEnvelope || err != nil {
		return payload, err
	}
	return enveloped(c, m)
}

func enveloped(c settings.DeployedConsumer, m message.Message) ([]byte, error) {
	body, attribute, err := handoff.Envelope{Born: time.Now().UTC(), Message: m}.Seal()
	if err != nil {
		return nil, err
	}
	return message.Marshal(events.SQSEvent{Records: []events.SQSMessage{{
		MessageId:         m.ID,
		ReceiptHandle:     envelopeHandle,
		Body:              body,
		Attributes:        map[string]string{"ApproximateReceiveCount": "1"},
		MessageAttributes: map[string]events.SQSMessageAttribute{attribute.Name: {DataType: attribute.Type, StringValue: &attribute.Value}},
		EventSource:       "aws:sqs",
		EventSourceARN:    c.Queues.Retry.ARN,
	}}})
}

// enclosed returns the message inside an event that the enveloped function made.
func enclosed(payload []byte) (m message.Message, isEnvelope bool, err error) {
	var event events.SQSEvent
	if isSQS := json.Unmarshal(payload, &event) == nil; !isSQS || len(event.Records) != 1 || event.Records[0].ReceiptHandle != envelopeHandle {
		return m, false, nil
	}
	var envelope handoff.Envelope
	if json.Unmarshal([]byte(event.Records[0].Body), &envelope) != nil || envelope.Message.ID == "" {
		return m, true, errors.New("the event's body is no longer the envelope that was exported: export the letter again")
	}
	return envelope.Message, true, nil
}
