package sqs

import (
	"fmt"
	"strings"
	"time"
)

// request has the fields of every action, named as in the JSON protocol.
type request struct {
	entry
	Entries                     []entry
	QueueURL                    string `json:"QueueUrl"`
	QueueName                   string
	QueueNamePrefix             string
	Attributes                  map[string]string
	AttributeNames              []string
	MessageSystemAttributeNames []string
	MessageAttributeNames       []string
	MaxNumberOfMessages         *int
	WaitTimeSeconds             *int

	action, host, trace string
	now                 time.Time
	fault               Fault
}

// entry holds the fields for one message, in a single call or in a batch.
type entry struct {
	ID                      string `json:"Id"`
	MessageBody             string
	DelaySeconds            *int
	MessageAttributes       map[string]attribute
	MessageSystemAttributes map[string]attribute
	GroupID                 *string `json:"MessageGroupId"`
	DeduplicationID         *string `json:"MessageDeduplicationId"`
	ReceiptHandle           string
	VisibilityTimeout       *int
}

type attribute struct {
	DataType    string
	StringValue string `json:",omitempty"`
	BinaryValue []byte `json:",omitempty"`
}

// result is the answer to a single call or to one entry of a batch.
type result struct {
	ID                     string `json:"Id,omitempty"`
	MessageID              string `json:"MessageId,omitempty"`
	MD5OfMessageBody       string `json:",omitempty"`
	MD5OfMessageAttributes string `json:",omitempty"`
	SequenceNumber         string `json:",omitempty"`
}

func (r *request) queueName() string {
	if r.QueueURL == "" {
		return r.QueueName
	}
	return r.QueueURL[strings.LastIndexByte(r.QueueURL, '/')+1:]
}

func (r *request) urlOf(name string) string { return "http://" + r.host + "/" + Account + "/" + name }

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// errorCode is an error's type, and the older code that SQS sends beside it.
type errorCode struct{ name, legacy string }

const legacyPrefix = "AWS.SimpleQueueService."

var (
	codeInvalidParameter = errorCode{"InvalidParameterValueException", "InvalidParameterValue"}
	codeMissingParameter = errorCode{"MissingRequiredParameterException", "MissingParameter"}
	codeInvalidContents  = errorCode{"InvalidMessageContents", "InvalidMessageContents"}
	codeAttributeName    = errorCode{"InvalidAttributeName", "InvalidAttributeName"}
	codeAttributeValue   = errorCode{"InvalidAttributeValue", "InvalidAttributeValue"}
	codeBadHandle        = errorCode{"ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid"}
	codeOverLimit        = errorCode{"OverLimit", "OverLimit"}
	codeThrottled        = errorCode{"RequestThrottled", "RequestThrottled"}
	codeInternal         = errorCode{"InternalError", "InternalError"}
	codeQueueExists      = errorCode{"QueueNameExists", "QueueAlreadyExists"}
	codeNoQueue          = errorCode{"QueueDoesNotExist", legacyPrefix + "NonExistentQueue"}
	codeNotInFlight      = errorCode{"MessageNotInflight", legacyPrefix + "MessageNotInflight"}
	codeUnsupported      = errorCode{"UnsupportedOperation", legacyPrefix + "UnsupportedOperation"}
	codeEmptyBatch       = errorCode{"EmptyBatchRequest", legacyPrefix + "EmptyBatchRequest"}
	codeTooManyEntries   = errorCode{"TooManyEntriesInBatchRequest", legacyPrefix + "TooManyEntriesInBatchRequest"}
	codeBatchTooLong     = errorCode{"BatchRequestTooLong", legacyPrefix + "BatchRequestTooLong"}
	codeBadEntryID       = errorCode{"InvalidBatchEntryId", legacyPrefix + "InvalidBatchEntryId"}
	codeRepeatedEntryID  = errorCode{"BatchEntryIdsNotDistinct", legacyPrefix + "BatchEntryIdsNotDistinct"}
)

type apiError struct {
	Type    string `json:"__type"`
	Message string `json:"message"`
	code    errorCode
}

func refuse(code errorCode, format string, args ...any) *apiError {
	return &apiError{Type: "com.amazonaws.sqs#" + code.name, Message: fmt.Sprintf(format, args...), code: code}
}

func (e *apiError) senderFault() bool { return e.code != codeInternal }
