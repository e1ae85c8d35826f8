package payload

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/message"
)

// apiRequest is what EventBridge Scheduler leaves in a DLQ: the request that it could not make.
type apiRequest struct {
	// These pairs are the target and the payload of SQS's SendMessage, SNS's Publish and Lambda's Invoke.
	QueueURL, MessageBody string
	TopicARN, Message     string
	FunctionName, Payload string
	// TargetARN can take the place of TopicARN.
	TargetARN string

	MessageGroupID    string
	MessageAttributes map[string]struct {
		DataType, StringValue string
		BinaryValue           []byte
	}
}

// UnwrapRequest returns the message that a schedule tried to send, without Scheduler's attributes. It returns m and
// false if the request sends no message.
func UnwrapRequest(m message.Message) (message.Message, bool) {
	r := readRequest([]byte(Text(m.Body)))
	c := r.content()
	if *c.body == "" {
		return m, false
	}
	m.Body, m.Key, m.Attributes = *c.body, r.MessageGroupID, c.attributes
	return m, true
}

// CallSameAPI reports whether two requests name the same kind of target: a queue, a topic or a function.
func CallSameAPI(a, b string) bool {
	kindOf := func(body string) [3]bool {
		var r apiRequest
		_ = json.Unmarshal([]byte(Text(body)), &r) // a field that is missing or has the wrong type stays empty
		return [3]bool{r.QueueURL != "", r.publishesTo() != "", r.FunctionName != ""}
	}
	return kindOf(a) == kindOf(b)
}

func openSendRequest(text []byte) (content, bool) {
	r := readRequest(text)
	return r.content(), r.QueueURL != "" && r.MessageBody != ""
}

func openPublishRequest(text []byte) (content, bool) {
	r := readRequest(text)
	return r.content(), r.publishesTo() != "" && r.Message != ""
}

func openInvokeRequest(text []byte) (content, bool) {
	r := readRequest(text)
	return r.content(), r.FunctionName != "" && r.Payload != ""
}

// readRequest returns the zero value if text does not decode.
func readRequest(text []byte) (r apiRequest) {
	if json.Unmarshal(text, &r) != nil {
		return apiRequest{}
	}
	return r
}

func (r apiRequest) publishesTo() string { return cmp.Or(r.TopicARN, r.TargetARN) }

func (r apiRequest) content() content {
	c := content{body: new(cmp.Or(r.MessageBody, r.Message, r.Payload))}
	for _, name := range slices.Sorted(maps.Keys(r.MessageAttributes)) {
		a := r.MessageAttributes[name]
		c.attributes = append(c.attributes, message.Attribute{Name: name, Type: a.DataType, Value: cmp.Or(a.StringValue, string(a.BinaryValue))})
	}
	return c
}
