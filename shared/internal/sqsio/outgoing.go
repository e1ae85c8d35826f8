package sqsio

import (
	"crypto/rand"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/message"
)

// OutgoingOf returns a producer's message in the form that Send takes. A FIFO queue silently drops
// a repeated deduplication id, so each message gets a new one, even if bodies are equal.
func OutgoingOf(m message.Message, fifo bool) Outgoing {
	out := Outgoing{Body: m.Body, GroupID: m.Key}
	if fifo {
		out.DeduplicationID = rand.Text()
	}
	if len(m.Attributes) > 0 {
		out.Attributes = map[string]types.MessageAttributeValue{}
	}
	for _, a := range m.Attributes {
		value := types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
		if strings.HasPrefix(a.Type, "Binary") {
			value.StringValue, value.BinaryValue = nil, []byte(a.Value)
		}
		out.Attributes[a.Name] = value
	}
	return out
}
