package payload

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const cloudEventMarker = `"specversion"`

// CloudEvent is an event in the structured JSON format of CloudEvents.
type CloudEvent struct {
	Type, TraceParent, TraceState string

	// data is the raw JSON of the data or data_base64 field.
	data               string
	isString, isBase64 bool
	contentType        string
}

// ReadCloudEvent reads text, if all of it is one structured CloudEvent.
func ReadCloudEvent(text []byte) (e CloudEvent, ok bool) {
	if !hasMarker(text, cloudEventMarker) || !wire.IsOneObject(text) {
		return e, false
	}
	var version string
	ended := wire.EachField(text, func(name wire.Name, value wire.Value) bool {
		if value.IsNull() {
			return true
		}
		switch string(name) {
		case "data", "data_base64":
			e.data, e.isString, e.isBase64 = string(value), value[0] == '"', string(name) != "data"
		case "specversion":
			version = value.Scalar()
		case "type":
			e.Type = value.Scalar()
		case "datacontenttype":
			e.contentType = value.Scalar()
		case "traceparent":
			e.TraceParent = value.Scalar()
		case "tracestate":
			e.TraceState = value.Scalar()
		}
		return true
	})
	if !ended || version == "" || e.Type == "" {
		return CloudEvent{}, false
	}
	return e, true
}

// Data returns the event's payload, which is empty if it has none.
func (e CloudEvent) Data() (string, error) {
	if e.isString && !e.isBase64 && (e.contentType == "" || strings.Contains(strings.ToLower(e.contentType), "json")) {
		return e.data, nil // the payload is a JSON string
	}
	return e.unquotedData()
}

func (e CloudEvent) unquotedData() (string, error) {
	if !e.isString {
		return e.data, nil
	}
	var text string
	err := wire.Unmarshal([]byte(e.data), &text)
	if err != nil || !e.isBase64 {
		return text, err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return "", fmt.Errorf("the CloudEvent's data_base64 is not base64: %w", err)
	}
	return string(data), nil
}

// openCloudEvent returns the open function for events with data, or with data_base64. The function does not match an event whose
// data is missing or empty, because there is no payload that a handler could miss.
func openCloudEvent(inBase64 bool) func([]byte) (content, bool) {
	return func(text []byte) (content, bool) {
		e, ok := ReadCloudEvent(text)
		data, err := e.unquotedData()
		if err != nil {
			data = strings.Trim(e.data, `"`)
		}
		isEmpty := data == "" || (strings.HasPrefix(e.data, "{") && !hasFields([]byte(e.data)))
		return content{body: &data}, ok && e.isBase64 == inBase64 && !isEmpty
	}
}

// mayStartCloudEvent reports whether key could be the first key of a CloudEvent. A producer may add any attribute whose name
// has only lower-case letters and digits.
func mayStartCloudEvent(key []byte) bool {
	return string(key) == "data_base64" || !bytes.ContainsFunc(key, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// CloudEventHeader returns an attribute of a CloudEvent in binary mode, such as "type", or "". In that mode the body is the
// payload alone, and each attribute is a header with a prefix.
func CloudEventHeader(headers message.Attributes, name string) (value string) {
	for _, h := range headers {
		prefix := h.Name[:max(len(h.Name)-len(name), 0)]
		if !strings.EqualFold(h.Name[len(prefix):], name) {
			continue
		}
		switch strings.ToLower(prefix) {
		case "ce_", "ce-", "cloudevents_", "cloudevents:": // Kafka, HTTP and AMQP
			value = h.Value
		}
	}
	return value
}
