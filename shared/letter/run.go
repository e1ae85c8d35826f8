package letter

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// Outcome is how one run of the handler ended.
type Outcome string

// The outcomes a run can have.
const (
	OutcomeHandled     Outcome = "handled"
	OutcomeSkipped     Outcome = "skipped"
	OutcomeFailed      Outcome = "failed"
	OutcomePanicked    Outcome = "panicked"
	OutcomeTimedOut    Outcome = "timed_out"
	OutcomeCrashed     Outcome = "crashed"
	OutcomeRejected    Outcome = "rejected"
	OutcomeUnavailable Outcome = "unavailable"
	OutcomeMalformed   Outcome = "malformed"

	// These three come from consumer.Once. For a duplicate or busy message, it did not call the handler.
	OutcomeDuplicate Outcome = "duplicate"
	OutcomeBusy      Outcome = "busy"
	OutcomeUnknown   Outcome = "unknown"
)

// Run is one call of the handler for a message.
type Run struct {
	// Attempt is the attempt number that the handler saw. Runs during an outage all have the same number.
	Attempt    int       `json:"attempt"`
	Outcome    Outcome   `json:"outcome"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	RequestID  string    `json:"request_id,omitempty"`
	Failure
}

// Failure is what went wrong.
type Failure struct {
	Error     string `json:"error"`
	ErrorType string `json:"error_type,omitempty"`
	// Code is the error's short code, such as "HTTP 503", "NoSuchKey" or "SQLSTATE 23505".
	// It is never free text, so it is safe in places where message content is not allowed.
	Code  string `json:"error_code,omitempty"`
	Stack string `json:"stack,omitempty"`
	// Cause is set only if the cause cannot be derived from Error alone. See ToCause.
	Cause string `json:"cause,omitempty"`
	// OnceKey is a hash of the consumer.Once key. It is set only if the run's outcome is unknown.
	OnceKey string `json:"once_key,omitempty"`
}

// These limits keep a failure small enough for a ledger row or a queue message.
const (
	maxErrorBytes = 4 << 10
	maxTypeBytes  = 256
	maxStackBytes = 8 << 10
	maxBriefBytes = 512
)

// NewFailure returns a Failure with card numbers and credentials masked. It cuts any text that is over its limit, and marks the
// cut. If a library printed an error code in the text, NewFailure copies it to Code.
func NewFailure(text, errorType, stack string) Failure {
	// Redact first, because a secret that was cut in two could not be recognised.
	text, stack = cutMiddle(redact.Secrets(text), maxErrorBytes), redact.Secrets(stack)
	return Failure{Error: text, ErrorType: cutEnd(errorType, maxTypeBytes), Code: codeInText(text), Stack: cutEnd(stack, maxStackBytes)}
}

// Brief returns f with a shorter error and no stack. A history stores its earlier runs in this form.
func (f Failure) Brief() Failure {
	return Failure{Error: cutMiddle(f.Error, maxBriefBytes), ErrorType: f.ErrorType, Code: f.Code}
}

// cutMark starts the note that replaces the text that was cut.
const cutMark = "… [cut from "

func cutEnd(s string, limit int) string { return cut(s, limit, 0) }

// cutMiddle keeps both ends of an error: the start says what was being done, and the end why it failed.
func cutMiddle(s string, limit int) string { return cut(s, limit, limit/2) }

// cut returns s as valid UTF-8 of at most limit bytes. If it must shorten s, it keeps the start and up to tail bytes of the end.
func cut(s string, limit, tail int) string {
	// The replacement is one byte, so the text never grows and a second cut changes
	// nothing.
	const notUTF8 = "?"
	if len(s) <= limit {
		return strings.ToValidUTF8(s, notUTF8)
	}
	mark := fmt.Sprintf("%s%d bytes]", cutMark, len(s))
	end, resume := limit-len(mark)-tail, len(s)-tail
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[end]); back++ {
		end--
	}
	for on := 1; on < utf8.UTFMax && resume < len(s) && !utf8.RuneStart(s[resume]); on++ {
		resume++
	}
	return strings.ToValidUTF8(s[:end]+mark+s[resume:], notUTF8)
}
