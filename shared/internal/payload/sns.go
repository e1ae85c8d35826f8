package payload

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/siding-dlq/siding/shared/message"
)

// notification is what SNS delivers to a subscription without raw delivery.
type notification struct {
	Type              string
	TopicArn          string
	Message           *string
	MessageAttributes map[string]struct{ Type, Value string }
}

func (n notification) isFromSNS() bool { return n.TopicArn != "" && n.Message != nil }

// UnwrapSNS returns m with the body and attributes that were published. Any
// other message is returned as it is, so raw delivery can be switched on
// while notifications are still queued.
func UnwrapSNS(m message.Message) message.Message {
	var n notification
	err := WithText(m.Body, func(text []byte) error { return json.Unmarshal(text, &n) })
	if err != nil || !n.isFromSNS() || n.Type != "Notification" {
		return m
	}
	m.Body, m.Attributes = *n.Message, slices.Clone(m.Attributes)
	for _, name := range slices.Sorted(maps.Keys(n.MessageAttributes)) {
		a := n.MessageAttributes[name]
		if strings.HasPrefix(a.Type, "Binary") {
			if value, err := base64.StdEncoding.DecodeString(a.Value); err == nil {
				a.Value = string(value)
			}
		}
		m.Attributes = append(m.Attributes, message.Attribute{Name: name, Type: a.Type, Value: a.Value})
	}
	return m
}
