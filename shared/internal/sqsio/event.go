// Package sqsio reads Lambda's SQS events and makes SQS batch calls. Every kind of source uses it,
// since retry queues and DLQs are always SQS.
package sqsio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	typicalRecordBytes = 1500
	maxGuess           = 1000
)

// Record is one message of an event.
type Record struct {
	MessageID         string                     `json:"messageId"`
	Body              string                     `json:"body"`
	System            system                     `json:"attributes"`
	MessageAttributes map[string]recordAttribute `json:"messageAttributes"`
	EventSource       string                     `json:"eventSource"`
	QueueARN          string                     `json:"eventSourceARN"`
}

// system holds a record's system attributes, both as raw JSON and as the decoded fields that Siding reads.
type system struct {
	all     message.SystemAttributes
	damaged bool
	known   struct {
		ApproximateReceiveCount          string
		ApproximateFirstReceiveTimestamp string
		SentTimestamp                    string
		MessageGroupID                   string `json:"MessageGroupId"`
		MessageDeduplicationID           string `json:"MessageDeduplicationId"`
		DeadLetterQueueSourceArn         string
		AWSTraceHeader                   string
	}
}

func (s *system) UnmarshalJSON(data []byte) error {
	s.all = message.SystemAttributes(data)
	s.damaged = wire.Unmarshal(data, &s.known) != nil
	return nil
}

type recordAttribute struct {
	DataType    string  `json:"dataType"`
	StringValue *string `json:"stringValue"`
	BinaryValue []byte  `json:"binaryValue"`
	damaged     bool
}

// UnmarshalJSON decodes an attribute. If that fails, it keeps the raw JSON text and marks the attribute as damaged, so that only
// this record fails and not the whole event.
func (a *recordAttribute) UnmarshalJSON(data []byte) error {
	type plain recordAttribute
	if wire.Unmarshal(data, (*plain)(a)) != nil {
		*a = recordAttribute{DataType: "JSON", StringValue: new(string(data)), damaged: true}
	}
	return nil
}

// Damage returns an error that names a part of the record which could not be decoded, or nil.
func (r *Record) Damage() error {
	if r.System.damaged {
		return errors.New("a system attribute is not a string")
	}
	var names []string
	for name, a := range r.MessageAttributes {
		if a.damaged {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("the value of attribute %.260q is neither a string nor valid base64", slices.Min(names))
}

// ParseEvent returns the records of an SQS event, and an error for any other
// payload. The error quotes nothing of the payload, since it will be logged.
func ParseEvent(payload []byte) ([]Record, error) {
	var event struct{ Records []Record }
	// Guessing the length saves regrowing a slice of large structs.
	event.Records = make([]Record, 0, min(len(payload)/typicalRecordBytes, maxGuess))
	if err := wire.Unmarshal(payload, &event); err != nil {
		return nil, errors.New("it is not a JSON object with a list of SQS Records")
	}
	if len(event.Records) == 0 {
		return nil, errors.New("it has no Records")
	}
	for i, r := range event.Records {
		switch {
		case r.EventSource != "aws:sqs":
			return nil, fmt.Errorf("record %d has eventSource %.40q, not \"aws:sqs\"", i+1, r.EventSource)
		case r.MessageID == "":
			return nil, fmt.Errorf("record %d has no messageId", i+1)
		case r.QueueARN != event.Records[0].QueueARN:
			return nil, fmt.Errorf("record %d is from another queue than record 1", i+1)
		}
	}
	return event.Records, nil
}

// ReceiptHandles returns the receipt handles in an event that ParseEvent accepted, in order. They
// are long and a healthy batch needs none, so ParseEvent skips them.
func ReceiptHandles(payload []byte) []string {
	var event struct {
		Records []struct{ ReceiptHandle string }
	}
	_ = wire.Unmarshal(payload, &event) // SQS will refuse a handle that is missing
	handles := make([]string, len(event.Records))
	for i, r := range event.Records {
		handles[i] = r.ReceiptHandle
	}
	return handles
}

// Receives is how many times SQS has handed the message out, this time included.
func (r *Record) Receives() int {
	n, _ := strconv.Atoi(r.System.known.ApproximateReceiveCount)
	return max(n, 1)
}

// SentAt is when SQS accepted the message, or zero if the record does not say.
func (r *Record) SentAt() time.Time { return timestamp(r.System.known.SentTimestamp) }

// FirstReceivedAt is when SQS first handed it out, or zero.
func (r *Record) FirstReceivedAt() time.Time {
	return timestamp(r.System.known.ApproximateFirstReceiveTimestamp)
}

func timestamp(text string) time.Time {
	ms, err := strconv.ParseInt(text, 10, 64)
	if at := time.UnixMilli(ms).UTC(); err == nil && ms > 0 && at.Year() <= 9999 {
		return at
	}
	return time.Time{}
}

// GroupID is the message group, which a standard queue's messages may have too.
func (r *Record) GroupID() string { return r.System.known.MessageGroupID }

// Redriven reports whether a redrive policy moved the message to this queue,
// and from which queue if SQS says.
func (r *Record) Redriven() (fromARN string, ok bool) {
	fromARN = r.System.known.DeadLetterQueueSourceArn
	// A move between FIFO queues also makes the message id the deduplication id.
	return fromARN, fromARN != "" || r.System.known.MessageDeduplicationID == r.MessageID
}

// Attribute returns the value of a text attribute.
func (r *Record) Attribute(name string) string {
	if value := r.MessageAttributes[name].StringValue; value != nil {
		return *value
	}
	return ""
}

// Message returns the record as a user's message.
func (r *Record) Message() message.Message {
	m := message.Message{
		ID:          r.MessageID,
		Body:        r.Body,
		Key:         r.GroupID(),
		TraceHeader: r.System.known.AWSTraceHeader,
		Origin:      message.Origin{Source: message.SQS, ARN: r.QueueARN, SentAt: r.SentAt(), SQS: r.System.all},
	}
	for name, a := range r.MessageAttributes {
		value := string(a.BinaryValue)
		if a.StringValue != nil && value == "" {
			value = *a.StringValue
		}
		m.Attributes = append(m.Attributes, message.Attribute{Name: name, Type: a.DataType, Value: value})
	}
	slices.SortFunc(m.Attributes, func(a, b message.Attribute) int { return cmp.Compare(a.Name, b.Name) })
	return m
}

// Response returns a partial batch response. Lambda deletes every message that it does not list.
func Response(failedIDs []string) ([]byte, error) {
	type failure struct {
		ID string `json:"itemIdentifier"`
	}
	failures := make([]failure, len(failedIDs))
	for i, id := range failedIDs {
		failures[i].ID = id
	}
	return message.Marshal(struct {
		Failures []failure `json:"batchItemFailures"`
	}{failures})
}
