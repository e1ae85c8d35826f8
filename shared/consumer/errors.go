package consumer

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
)

// The errors below may be wrapped. If one wraps another, the outermost decides the outcome. If errors are joined, by
// errors.Join or by several %w, their order does not matter. The priority is Unavailable, then the longest RetryAfter, then
// Permanent, then any other error. The message is skipped only if all the joined errors are Skip.
//
// None of the functions returns nil, even for a nil err, so that a mistake cannot acknowledge a message.

// Permanent says that trying again cannot help. The message is dead-lettered
// now, as rejected.
func Permanent(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeRejected, Err: err}
}

// RetryAfter asks for the next attempt after d, instead of after the usual backoff. The failed run counts as an attempt. If the
// queue would not keep the message for that long, the message is dead-lettered now.
func RetryAfter(d time.Duration, err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeFailed, RetryAfter: &d, Err: err}
}

// Unavailable says that a dependency is down and the message is not at fault. The message is retried with growing waits, and
// spends no attempts. Once the outage has lasted max_outage, Unavailable counts as an ordinary error.
func Unavailable(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeUnavailable, Err: err}
}

// Skip acknowledges a message that the consumer does not want, such as an event of another type. The message is counted as
// Skipped. Unlike a success, a skip is not taken as a sign that an outage has ended.
func Skip() error { return &engine.OutcomeError{Outcome: letter.OutcomeSkipped} }

// WithCause sets the cause under which err's letters are grouped. By default, Siding derives the cause from the error's text.
// Use a short fixed text, such as "card declined". WithCause does not change the outcome.
func WithCause(cause string, err error) error { return &engine.CauseError{Cause: cause, Err: err} }
