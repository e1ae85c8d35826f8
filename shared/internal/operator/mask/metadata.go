package mask

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// maskMetadata masks the hidden values where a producer or a broker has repeated them: in other
// attributes, in SQS's group and deduplication ids, in a Kafka record's extra fields, and in RabbitMQ's properties and routing keys.
func (m *masker) maskMetadata(shown *message.Message) {
	if !m.masked {
		return
	}
	var properties []path
	shown.Attributes = slices.Clone(shown.Attributes)
	for i, a := range shown.Attributes {
		if text := byteListsIn(a.Value); m.values.maskIn(text) != text {
			shown.Attributes[i].Value = redact.Mark
		} else {
			shown.Attributes[i].Value = m.values.maskIn(a.Value)
		}
		if shown.Attributes[i].Value != a.Value {
			properties = append(properties, pathsOf("headers.", []string{a.Name})...)
		}
	}
	o := &shown.Origin
	o.SQS = message.SystemAttributes(m.maskQuoting(string(o.SQS), nil, "MessageGroupId", "MessageDeduplicationId"))
	o.RabbitMQ.Properties = m.maskQuoting(o.RabbitMQ.Properties, properties, "messageId", "correlationId", "replyTo", "type", "userId", "appId")
	o.Kafka.Extra = m.maskQuoting(o.Kafka.Extra, pathsOf("", []string{"key", "value", "headers"})) // kept there if they did not decode
	o.RabbitMQ.Death.RoutingKeys = slices.Clone(o.RabbitMQ.Death.RoutingKeys)
	for i, key := range o.RabbitMQ.Death.RoutingKeys {
		o.RabbitMQ.Death.RoutingKeys[i] = m.text(key)
	}
}

// byteList matches the form in which Lambda sends a string inside a RabbitMQ header, such as a routing key in x-death.
var byteList = regexp.MustCompile(`"bytes":(\[[-\d,]*\])`)

// byteListsIn decodes the byte lists in a header's value, and returns them one on each line.
func byteListsIn(value string) string {
	var texts []string
	for _, match := range byteList.FindAllStringSubmatch(value, -1) {
		_ = wire.Read([]byte(match[1]), func(r *wire.Reader) { // a malformed list holds no text
			text, _ := r.ByteList()
			texts = append(texts, text)
		})
	}
	return strings.Join(texts, "\n")
}

// maskQuoting masks the values at the given paths in a JSON object. It also masks each named string field that contains
// a hidden value.
func (m *masker) maskQuoting(object string, paths []path, names ...string) string {
	var fields map[string]any
	if json.Unmarshal([]byte(object), &fields) != nil {
		return object // it is empty, as the message is from another source
	}
	for _, name := range names {
		if text, _ := fields[name].(string); m.text(text) != text {
			paths = append(paths, path{name})
		}
	}
	object, _ = maskJSON(object, paths)
	return object
}
