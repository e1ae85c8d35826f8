package payload

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/wire"
)

// openEventBridge does not match an event with an empty detail, such as a scheduled event, because there is no payload that a
// handler could miss.
func openEventBridge(text []byte) (content, bool) {
	var event struct {
		DetailType string `json:"detail-type"`
		Source     string
		Detail     json.RawMessage
	}
	ok := json.Unmarshal(text, &event) == nil && event.DetailType != "" && event.Source != "" && hasFields(event.Detail)
	return holding(event.Detail), ok
}

// openDestinationRecord reads what Lambda sends to the destination of an asynchronous invocation.
func openDestinationRecord(text []byte) (content, bool) {
	var record foreign.DestinationRecord
	ok := json.Unmarshal(text, &record) == nil && record.IsValid()
	return holding(record.RequestPayload), ok && record.RequestPayload != nil
}

func openCelery(text []byte) (content, bool) {
	var task struct {
		Body       []byte
		Properties struct {
			BodyEncoding string `json:"body_encoding"`
		}
	}
	ok := json.Unmarshal(text, &task) == nil && task.Properties.BodyEncoding == "base64"
	return holding(task.Body), ok
}

func openNServiceBus(text []byte) (content, bool) {
	var envelope struct {
		Headers struct {
			ID string `json:"NServiceBus.MessageId"`
		}
		Body, S3BodyKey string
	}
	ok := json.Unmarshal(text, &envelope) == nil && envelope.Headers.ID != ""
	if envelope.S3BodyKey != "" {
		return content{inS3: true}, ok
	}
	if body, err := base64.StdEncoding.DecodeString(envelope.Body); err == nil {
		return holding(body), ok
	}
	return content{body: &envelope.Body}, ok
}

func openMassTransit(text []byte) (content, bool) {
	var envelope struct {
		MessageType []string
		Message     json.RawMessage
	}
	ok := json.Unmarshal(text, &envelope) == nil && len(envelope.MessageType) > 0 && strings.HasPrefix(envelope.MessageType[0], "urn:message:")
	return holding(envelope.Message), ok && hasFields(envelope.Message)
}

func holding(body []byte) content { return content{body: new(string(body))} }

// hasFields reports whether a JSON value is an object that is not empty.
func hasFields(value []byte) (has bool) {
	wire.EachField(value, func(wire.Name, wire.Value) bool { has = true; return false })
	return has
}
