package adopt

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/message"
)

// These errors say why a DLQ message holds nothing to replay.
var (
	ErrTruncated = errors.New("the payload was truncated by Scheduler")
	ErrNoPayload = errors.New("AWS recorded the failure without the payload")
	ErrNoMessage = errors.New("the schedule called an API that sends no message")
)

// Payload returns the message that a replay of m sends. Lambda's destinations and EventBridge Scheduler wrap the
// message in a failure record, which Payload removes. Any other message is returned unchanged.
func Payload(m message.Message) (message.Message, error) {
	_, scheduled := m.Attributes.Get("SCHEDULE_ARN")
	_, fromBus := m.Attributes.Get("SUBSCRIBER_ARN")
	switch {
	case foreign.SourceOf(m) != "": // a redriven message is exactly what its consumer received, so do not unwrap it
		return m, nil
	case scheduled:
		return scheduledPayload(m)
	case fromBus: // a custom event bus lists the failed events, but does not include their contents
		return m, ErrNoPayload
	default:
		return destinationPayload(m)
	}
}

// scheduledPayload reads the API request that Scheduler could not make.
func scheduledPayload(m message.Message) (message.Message, error) {
	if truncated, _ := m.Attributes.Get("IS_PAYLOAD_TRUNCATED"); strings.EqualFold(truncated, "true") {
		return m, ErrTruncated
	}
	var request struct {
		// These are the payloads of SQS's SendMessage, SNS's Publish and Lambda's Invoke.
		MessageBody, Message, Payload string
		MessageGroupID                string
		MessageAttributes             map[string]struct {
			DataType, StringValue string
			BinaryValue           []byte
		}
	}
	err := json.Unmarshal([]byte(m.Body), &request)
	body := cmp.Or(request.MessageBody, request.Message, request.Payload)
	if err != nil || body == "" {
		return m, ErrNoMessage
	}
	m.Body, m.Key, m.Attributes = body, request.MessageGroupID, nil
	for _, name := range slices.Sorted(maps.Keys(request.MessageAttributes)) {
		a := request.MessageAttributes[name]
		m.Attributes = append(m.Attributes, message.Attribute{Name: name, Type: a.DataType, Value: cmp.Or(a.StringValue, string(a.BinaryValue))})
	}
	return m, nil
}

// destinationPayload reads a destination's record, which may have come by way of SNS or EventBridge.
func destinationPayload(m message.Message) (message.Message, error) {
	record := foreign.DestinationRecordIn(payload.UnwrapSNS(m).Body)
	switch {
	case !record.IsValid():
		return m, nil
	case len(record.RequestPayload) == 0:
		return m, ErrNoPayload
	}
	m.Body = string(record.RequestPayload)
	return m, nil
}
