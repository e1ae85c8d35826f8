package payload

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// notification is what SNS delivers to a subscription without raw delivery.
type notification struct {
	Type              string
	TopicArn          string
	Message           *string
	MessageAttributes map[string]struct{ Type, Value string }
}

// UnwrapSNS returns m with the body and attributes that were published. Any
// other message is returned as it is, so raw delivery can be switched on
// while notifications are still queued.
func UnwrapSNS(m message.Message) message.Message {
	_ = WithText(m.Body, func(text []byte) error {
		if published, ok := SNSNotification.open(text); ok {
			m = published.in(m)
		}
		return nil
	})
	return m
}

func openNotification(text []byte) (content, bool) {
	n := readNotification(text)
	return n.content(), n.Type == "Notification"
}

func openConfirmation(text []byte) (content, bool) {
	return content{}, strings.HasSuffix(readNotification(text).Type, "Confirmation")
}

// readNotification returns the zero value if text is not from SNS.
func readNotification(text []byte) (n notification) {
	if wire.Unmarshal(text, &n) != nil || n.TopicArn == "" || n.Message == nil {
		return notification{}
	}
	return n
}

// openLambdaSNSEvent reads the event with which SNS invokes a function. It always has one record.
func openLambdaSNSEvent(text []byte) (content, bool) {
	var event struct {
		Records []struct {
			EventSource string
			SNS         notification
		}
	}
	if wire.Unmarshal(text, &event) != nil || len(event.Records) != 1 || event.Records[0].EventSource != "aws:sns" {
		return content{}, false
	}
	return event.Records[0].SNS.content(), true
}

func (n notification) content() content {
	c := content{body: n.Message}
	for _, name := range slices.Sorted(maps.Keys(n.MessageAttributes)) {
		a := n.MessageAttributes[name]
		if strings.HasPrefix(a.Type, "Binary") {
			if value, err := base64.StdEncoding.DecodeString(a.Value); err == nil {
				a.Value = string(value)
			}
		}
		c.attributes = append(c.attributes, message.Attribute{Name: name, Type: a.Type, Value: a.Value})
	}
	return c
}
