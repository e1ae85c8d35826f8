package adopt

import (
	"errors"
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
	case foreign.IsRedriven(m): // a redriven message is exactly what its consumer received, so do not unwrap it
		return m, nil
	case scheduled:
		return scheduledPayload(m)
	case fromBus: // a custom event bus lists the failed events, but does not include their contents
		return m, ErrNoPayload
	default:
		return destinationPayload(m)
	}
}

// EditedPayload is Payload for a copy of m with another body. If m is a failure record, the body may be either a whole record
// or only the message inside it.
func EditedPayload(m message.Message, body string) (_ message.Message, err error) {
	if _, scheduled := m.Attributes.Get("SCHEDULE_ARN"); scheduled && !payload.CallSameAPI(m.Body, body) {
		m, err = Payload(m)
		m.Body = body
		return m, err
	}
	m.Body = body
	return Payload(m)
}

// scheduledPayload reads the API request that Scheduler could not make.
func scheduledPayload(m message.Message) (message.Message, error) {
	if truncated, _ := m.Attributes.Get("IS_PAYLOAD_TRUNCATED"); strings.EqualFold(truncated, "true") {
		return m, ErrTruncated
	}
	m, ok := payload.UnwrapRequest(m)
	if !ok {
		return m, ErrNoMessage
	}
	return m, nil
}

// destinationPayload reads a destination's record, which may have come by way of SNS or EventBridge.
func destinationPayload(m message.Message) (message.Message, error) {
	published := payload.UnwrapSNS(m)
	record := foreign.DestinationRecordIn(payload.Text(published.Body))
	switch {
	case !record.IsValid():
		return m, nil
	case len(published.Attributes) > 0, record.RequestContext.Condition == "Success":
		// Lambda sends a failure's record with no attributes. So here the record is itself the message that failed, and
		// something else put it in the DLQ.
		return m, nil
	case len(record.RequestPayload) == 0:
		return m, ErrNoPayload
	}
	m.Body = string(record.RequestPayload)
	return m, nil
}
