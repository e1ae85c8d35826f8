package consumer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/buger/jsonparser"

	"github.com/siding-dlq/siding/shared/internal/payload"
)

// A Selector tells a [Router] where to find a message's type.
type Selector struct {
	attribute          string
	typePath, bodyPath fieldPath
}

// ByAttribute finds the type in an SQS message attribute, or a Kafka or RabbitMQ header.
func ByAttribute(name string) Selector { return Selector{attribute: name} }

// ByField finds the type in a field of a JSON body. Dots separate nested fields, as in
// "meta.type". A number or a boolean is matched as it is written.
func ByField(path string) Selector { return Selector{typePath: strings.Split(path, ".")} }

// ByDetailType routes EventBridge events by their detail-type, and decodes only their detail.
func ByDetailType() Selector { return ByField("detail-type").WithBodyAt("detail") }

// WithBodyAt gives the handlers of [On] one field of a JSON body, in place of the whole.
// Their Message.Raw is that field too.
func (s Selector) WithBodyAt(path string) Selector {
	s.bodyPath = strings.Split(path, ".")
	return s
}

// String says where the type is, for error messages.
func (s Selector) String() string {
	if s.typePath != nil {
		return fmt.Sprintf("field %q", s.typePath)
	}
	return fmt.Sprintf("attribute %q", s.attribute)
}

// read returns m's type and the field at bodyPath. Each is empty if m does not have it. For speed,
// read only scans the body: the route's decoder checks what it is given, and check does so for the rest.
func (s Selector) read(m *Message[Undecoded]) (messageType, body string) {
	if s.typePath == nil {
		messageType, _ = m.Attributes.Get(s.attribute)
	}
	if s.readsJSON(m) {
		_ = payload.WithText(m.Raw, func(text []byte) error { // check reports the error
			if s.bodyPath != nil && !isOneObject(text) { // the decoder will not see the rest, which must not be lost
				messageType = ""
				return nil
			}
			if s.typePath != nil {
				messageType = scalarText(s.typePath.find(text))
			}
			if value, kind := s.bodyPath.find(text); kind == jsonparser.String {
				body = `"` + string(value) + `"` // the parser drops the quotes
			} else {
				body = string(value)
			}
			return nil
		})
	}
	return messageType, body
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

func isOneObject(text []byte) bool {
	_, kind, end, err := jsonparser.Get(text)
	return err == nil && kind == jsonparser.Object && end == len(text)
}

// fieldPath names a field of nested JSON objects, from the outermost in.
type fieldPath []string

func (p fieldPath) String() string { return strings.Join(p, ".") }

// find returns the field's value in text, or nil if it is missing or null.
func (p fieldPath) find(text []byte) (value []byte, kind jsonparser.ValueType) {
	for i, name := range p {
		if i > 0 && kind != jsonparser.Object {
			return nil, jsonparser.NotExist
		}
		var err error
		if value, kind, _, err = jsonparser.Get(text, name); err != nil || kind == jsonparser.Null {
			return nil, jsonparser.NotExist
		}
		text = value
	}
	return value, kind
}

// scalarText returns a JSON string's value, a number or boolean as written, and otherwise "".
func scalarText(value []byte, kind jsonparser.ValueType) string {
	if kind == jsonparser.Object || kind == jsonparser.Array {
		return ""
	}
	text, _ := jsonparser.ParseString(value) // "" if an escape is invalid
	return text
}

// wrapperAdvice returns a clause to end an error with, if raw is one of AWS's wrappers.
func wrapperAdvice(raw string) string {
	text := []byte(raw)
	for i := range payload.Wrappers {
		if wrapper := &payload.Wrappers[i]; wrapper.Matches(text) {
			return "; " + wrapper.Advice
		}
	}
	return ""
}
