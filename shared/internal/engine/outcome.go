package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/retry"
)

// OutcomeError is a handler's error that names the outcome of its run, such as rejected.
type OutcomeError struct {
	Outcome    letter.Outcome
	RetryAfter *time.Duration
	Err        error
}

func (e *OutcomeError) Error() string {
	if e.Err == nil {
		return string(e.Outcome) + " with no error given"
	}
	return e.Err.Error()
}

func (e *OutcomeError) Unwrap() error { return e.Err }

// resultOf turns a handler's error into a result. The outermost OutcomeError decides, even if the
// run also timed out.
func resultOf(err error, timedOut bool) retry.Result {
	if err == nil {
		return retry.Result{Run: letter.Run{Outcome: letter.OutcomeHandled}}
	}
	result := failed(letter.OutcomeFailed, err.Error(), typeOf(err), "")
	if picked, ok := errors.AsType[*OutcomeError](err); ok {
		result.Outcome, result.RetryAfter = picked.Outcome, picked.RetryAfter
	} else if timedOut {
		result.Outcome = letter.OutcomeTimedOut
	}
	return result
}

// typeOf names the first error in the chain that is more than a wrapper.
func typeOf(err error) string {
	for {
		name, inner := fmt.Sprintf("%T", err), errors.Unwrap(err)
		_, ours := err.(*OutcomeError) //nolint:errorlint // this loop does the unwrapping
		if inner == nil || (!ours && !strings.HasPrefix(name, "*fmt.")) {
			return name
		}
		err = inner
	}
}
