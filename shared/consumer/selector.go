package consumer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	fastjson "github.com/goccy/go-json"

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

// The parser's own error is not passed on, because it quotes from the body.
var errNotObject = errors.New("the body is not a JSON object")

// read returns m's type and the field at bodyPath. Each is empty if m does not have it.
func (s Selector) read(m *Message[Undecoded]) (messageType string, body []byte, err error) {
	var fields jsonObject
	if !m.Tombstone && (s.typePath != nil || s.bodyPath != nil) {
		if payload.WithText(m.Raw, func(text []byte) error { return fastjson.Unmarshal(text, &fields) }) != nil {
			return "", nil, fmt.Errorf("%w%s", errNotObject, wrapperAdvice(m.Raw))
		}
	}
	if s.typePath != nil {
		messageType = scalarText(fields.at(s.typePath))
	} else {
		messageType, _ = m.Attributes.Get(s.attribute)
	}
	return messageType, fields.at(s.bodyPath), nil
}

// fieldPath names a field of nested JSON objects, from the outermost in.
type fieldPath []string

func (p fieldPath) String() string { return strings.Join(p, ".") }

type jsonObject map[string]json.RawMessage

// at returns the value at path, or nil if it is missing or null.
func (o jsonObject) at(path fieldPath) []byte {
	if len(path) == 0 || string(o[path[0]]) == "null" {
		return nil
	}
	if len(path) == 1 {
		return o[path[0]]
	}
	var inner jsonObject
	if fastjson.Unmarshal(o[path[0]], &inner) != nil {
		return nil
	}
	return inner.at(path[1:])
}

// scalarText returns a JSON string's value, a number or boolean as written, and otherwise "".
func scalarText(value []byte) string {
	if len(value) == 0 || value[0] == '{' || value[0] == '[' {
		return ""
	}
	var text string
	if fastjson.Unmarshal(value, &text) != nil {
		return string(value)
	}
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
