package consumer

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
)

// The errors below may be wrapped, and the outermost decides. If errors are joined, by errors.Join or by several %w, their
// order does not matter. The priority is Unavailable, then the longest RetryAfter, then Permanent, then any other error. Skip
// decides only if all of them are Skip.
//
// None of the functions returns nil, even for a nil err, so that a mistake cannot acknowledge a message.

// Permanent says that trying again cannot help. The message is dead-lettered
// now, as rejected.
func Permanent(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeRejected, Err: err}
}

// RetryAfter asks for the next attempt after d, in place of the backoff. It
// spends an attempt. If the queue would not keep the message that long, it is
// dead-lettered now.
func RetryAfter(d time.Duration, err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeFailed, RetryAfter: &d, Err: err}
}

// Unavailable says that a dependency is down and the message is not at fault.
// It is retried with growing waits and spends no attempt until the outage has
// lasted max_outage; from then on it counts as any other error.
func Unavailable(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeUnavailable, Err: err}
}

// Skip acknowledges a message that the consumer does not want, such as an event of another
// type. It is counted as Skipped, and is no sign that an outage has ended.
func Skip() error { return &engine.OutcomeError{Outcome: letter.OutcomeSkipped} }

// WithCause names the cause under which err's letters are grouped, in place of the one that Siding
// would derive from it. Use a short fixed text, such as "card declined". It does not change the outcome.
func WithCause(cause string, err error) error { return &engine.CauseError{Cause: cause, Err: err} }
