package consumer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/wire"
)

// A Selector tells a [Router] where to find a message's type.
type Selector struct {
	attribute          string
	typePath, bodyPath fieldPath
	cloudEvents        bool
}

// ByAttribute finds the type in an SQS message attribute, or a Kafka or RabbitMQ header.
func ByAttribute(name string) Selector { return Selector{attribute: name} }

// ByField finds the type in a field of a JSON body. Dots separate nested fields, as in
// "meta.type". A number or a boolean is matched as it is written.
func ByField(path string) Selector { return Selector{typePath: strings.Split(path, ".")} }

// ByDetailType routes EventBridge events by their detail-type, and decodes only their detail.
func ByDetailType() Selector { return ByField("detail-type").WithBodyAt("detail") }

// ByCloudEventType routes CloudEvents by their type, and decodes only their data. It reads the
// structured JSON format, with data or data_base64, and the binary mode, with a header such as ce_type.
func ByCloudEventType() Selector { return Selector{cloudEvents: true} }

// WithBodyAt makes each [On] route receive one field of a JSON body, instead of the whole body. Message.Raw then holds only
// that field too.
func (s Selector) WithBodyAt(path string) Selector {
	s.bodyPath = strings.Split(path, ".")
	return s
}

// String says where the type is, for error messages.
func (s Selector) String() string {
	if s.cloudEvents {
		return "a CloudEvent's attributes"
	}
	if s.typePath != nil {
		return fmt.Sprintf("field %q", s.typePath)
	}
	return fmt.Sprintf("attribute %q", s.attribute)
}

// read returns m's type, or "" if it has none, and the body to pass to that type's route. It returns an error if that body is
// missing. For speed, read scans the JSON without validating it. The route's decoder validates it later, or Selector.check does
// if no On route matches.
func (s Selector) read(m *Message[Undecoded]) (messageType, body string, err error) {
	body = m.Raw
	if s.cloudEvents {
		messageType, body, err = readCloudEvent(m)
	} else if s.typePath == nil {
		messageType, _ = m.Attributes.Get(s.attribute)
	}
	if err != nil || !s.readsJSON(m) {
		return messageType, body, err
	}
	_ = payload.WithText(body, func(text []byte) error { // the check method reports this error
		if s.bodyPath != nil && !wire.IsOneObject(text) { // the decoder sees only one field, so anything after the object would be lost
			messageType = ""
			return nil
		}
		if s.typePath != nil {
			messageType = wire.Field(text, s.typePath).Scalar()
		}
		if s.bodyPath == nil {
			return nil
		}
		if body = string(wire.Field(text, s.bodyPath)); body == "" {
			err = fmt.Errorf("the body has no field %q", s.bodyPath)
		}
		return nil
	})
	return messageType, body, err
}

func readCloudEvent(m *Message[Undecoded]) (eventType, data string, err error) {
	event, isStructured := payload.ReadCloudEvent([]byte(payload.Text(m.Raw)))
	if !isStructured {
		return payload.CloudEventHeader(m.Attributes, "type"), m.Raw, nil
	}
	data, err = event.Data()
	return event.Type, data, err
}

// check returns an error if the selector reads JSON and m's body is not JSON.
func (s Selector) check(m *Message[Undecoded]) error {
	if !s.readsJSON(m) {
		return nil
	}
	return payload.WithText(m.Raw, func(text []byte) error {
		if !json.Valid(text) {
			return errors.New("the body is not JSON")
		}
		return nil
	})
}

func (s Selector) readsJSON(m *Message[Undecoded]) bool {
	return !m.Tombstone && (s.typePath != nil || s.bodyPath != nil)
}

// fieldPath names a field of nested JSON objects, from the outermost in.
type fieldPath []string

func (p fieldPath) String() string { return strings.Join(p, ".") }

// wrapperAdvice returns advice to append to an error if raw is a known wrapper, and otherwise "".
func wrapperAdvice(raw string) string {
	text := []byte(payload.Text(raw))
	for _, wrapper := range payload.Candidates(text) {
		if wrapper.Matches(text) {
			return "; " + wrapper.Advice()
		}
	}
	return ""
}
