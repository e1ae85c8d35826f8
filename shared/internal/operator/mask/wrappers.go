package mask

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// wrapper is a JSON document around a payload, such as an EventBridge event, with the paths to mask in it.
type wrapper struct {
	payload.Layer
	paths []path
}

// Wrappers returns masked copies of the wrappers that Letter removes from a masked message, the outermost first. The copies are
// for looking up fields, and cannot be opened as wrappers.
func Wrappers(l letter.Letter, names settings.Mask) []string {
	m := masker{names: names, values: newHiddenValues()}
	inner := payload.Text(m.message(l.Message).Body)
	texts := make([]string, len(m.wrappers))
	for i, w := range slices.Backward(m.wrappers) {
		inner = m.wrap(inner, w)
		texts[i] = inner
	}
	return texts
}

// wrap returns a masked copy of w. The inner argument is w's payload, already masked.
func (m *masker) wrap(inner string, w wrapper) string {
	var fields object
	_ = json.Unmarshal([]byte(w.Text), &fields) // if it does not decode, the copy has no fields
	payloadField, _, isNested := strings.Cut(w.Wrapper.Field(), ".")
	for name, value := range fields {
		switch isPayload := strings.EqualFold(name, payloadField); {
		case isPayload && w.Wrapper == payload.DynamoDBRecord:
			fields[name] = maskChange(value, inner)
		case isPayload && !isNested && value[0] != '"' && payload.IsDocument(inner):
			fields[name] = json.RawMessage(inner)
		case isPayload || strings.EqualFold(name, "MessageAttributes"): // these may hold a masked value in base64
			fields[name] = encode(redact.Mark)
		default:
			var decoded any
			decoder := json.NewDecoder(strings.NewReader(string(value)))
			decoder.UseNumber()
			_ = decoder.Decode(&decoded) // it is valid
			fields[name] = encode(m.scalars(decoded))
		}
	}
	text, _ := maskJSON(string(encode(fields)), w.paths)
	return text
}

// scalars masks the hidden values in each string and number of a decoded JSON value.
func (m *masker) scalars(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name := range v {
			v[name] = m.scalars(v[name])
		}
	case []any:
		for i := range v {
			v[i] = m.scalars(v[i])
		}
	case string, json.Number:
		if masked := m.text(fmt.Sprint(v)); masked != fmt.Sprint(v) {
			return masked
		}
	}
	return value
}
