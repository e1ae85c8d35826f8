// Package foreign reads what AWS services and other frameworks leave on a message when they put it
// in a dead-letter queue.
package foreign

import (
	"cmp"
	"encoding/json"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// FailureOf returns the error that was recorded on m, or false if there is none. It looks in the given attribute first, and
// then tries the known formats.
func FailureOf(m message.Message, attribute string) (letter.Failure, bool) {
	get := func(name string) string { return attributeOf(m, name) }
	if text := get(attribute); text != "" {
		return letter.NewFailure(text, "", ""), true
	}
	headers := bodyOf(m).nServiceBusHeaders(m)
	// Check the frameworks first. A replay keeps a message's attributes, so a message that failed in a framework may still
	// carry an AWS service's error from an earlier delivery.
	if f, found := firstOf(
		recorded{get("MT-Fault-ExceptionType"), get("MT-Fault-Message"), get("MT-Fault-StackTrace")},
		recorded{headers["NServiceBus.ExceptionInfo.ExceptionType"], headers["NServiceBus.ExceptionInfo.Message"], headers["NServiceBus.ExceptionInfo.StackTrace"]},
		symfonyError(m),
	); found || IsRedriven(m) { // if a redrive policy moved m, then any AWS service's error is from an earlier delivery
		return f, found
	}
	return firstOf(
		recorded{get("ERROR_CODE"), get("ERROR_MESSAGE"), ""}, // EventBridge and its Scheduler
		recorded{get("ErrorCode"), get("ErrorMessage"), ""},   // SNS, and Lambda's asynchronous DLQ
		DestinationRecordIn(m.Body).recorded(),
	)
}

// SourceOf returns the ARN of the queue from which a redrive policy moved m, or "".
func SourceOf(m message.Message) string { return m.Origin.SQS.Get("DeadLetterQueueSourceArn") }

// IsRedriven reports whether a redrive policy moved m. A move between FIFO queues may name no source, but it makes the
// message's id its deduplication id.
func IsRedriven(m message.Message) bool {
	return SourceOf(m) != "" || (m.ID != "" && m.ID == m.Origin.SQS.Get("MessageDeduplicationId"))
}

// recorded is an error as a service or a framework recorded it.
type recorded struct{ kind, text, stack string }

// firstOf returns the first error that is not empty. It prefixes the error's text with its kind, so that errors of
// different kinds get different causes.
func firstOf(candidates ...recorded) (letter.Failure, bool) {
	for _, r := range candidates {
		// Lambda's ErrorCode is the status of the invocation, which is 200 when the function failed.
		if r.kind != "" && r.kind != "200" && r.text != "" {
			r.text = r.kind + ": " + r.text
		}
		if text := cmp.Or(r.text, r.kind); text != "" {
			return letter.NewFailure(text, r.kind, r.stack), true
		}
	}
	return letter.Failure{}, false
}

// FrameworkID returns the id that MassTransit or NServiceBus gave m, or "". They move a failed message by sending it again,
// which changes its SQS id but not the framework's id.
func FrameworkID(m message.Message) string {
	b := bodyOf(m)
	if headers := b.nServiceBusHeaders(m); headers["NServiceBus.MessageId"] != "" {
		// Each subscriber's copy of an event has the same id, and they may share an error queue.
		return "NServiceBus " + headers["NServiceBus.FailedQ"] + " " + headers["NServiceBus.MessageId"]
	}
	if id := cmp.Or(b.MessageID, attributeOf(m, "MessageId")); id != "" && attributeOf(m, "MT-Reason")+attributeOf(m, "MT-Fault-Message") != "" {
		return "MassTransit " + id
	}
	return ""
}

func attributeOf(m message.Message, name string) string {
	value, _ := m.Attributes.Get(name)
	return value
}

// body has the fields of the JSON documents that producers wrap a message in.
type body struct {
	// Headers is in NServiceBus's envelope, and MessageID in MassTransit's.
	Headers   map[string]string
	MessageID string
}

func bodyOf(m message.Message) (b body) {
	_ = json.Unmarshal([]byte(m.Body), &b) // a field that is missing or has the wrong type stays empty
	return b
}

func (b body) nServiceBusHeaders(m message.Message) (headers map[string]string) {
	if json.Unmarshal([]byte(attributeOf(m, "NServiceBus.AmazonSQS.Headers")), &headers) == nil && len(headers) > 0 {
		return headers
	}
	return b.Headers
}
