package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/crashreport"
	"github.com/siding-dlq/siding/shared/internal/errkind"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

// OutcomeError is a handler's error that names the outcome of its run, such as rejected.
type OutcomeError struct {
	Outcome    letter.Outcome
	RetryAfter *time.Duration
	Err        error
	// Stack is set for a panic that middleware recovered.
	Stack string
	// Failure, if set, is recorded instead of a failure derived from Err.
	Failure *letter.Failure
}

func (e *OutcomeError) Error() string {
	if e.Err == nil {
		return string(e.Outcome) + " with no error given"
	}
	return e.Err.Error()
}

func (e *OutcomeError) Unwrap() error { return e.Err }

// Panicked returns the error for a handler whose panic was recovered before it reached the engine.
func Panicked(stack []byte) error {
	return &OutcomeError{Outcome: letter.OutcomePanicked, Err: errors.New("the handler panicked"), Stack: string(stack)}
}

// CauseError is a handler's error that names its cause.
type CauseError struct {
	Cause string
	Err   error
}

func (e *CauseError) Error() string {
	if e.Err == nil {
		return e.Cause
	}
	return e.Err.Error()
}

func (e *CauseError) Unwrap() error { return e.Err }

// NoEffectError is a handler's error that says that its run had no effect.
type NoEffectError struct{ Err error }

func (e *NoEffectError) Error() string {
	if e.Err == nil {
		return "no effect, with no error given"
	}
	return e.Err.Error()
}

func (e *NoEffectError) Unwrap() error { return e.Err }

// resultOf turns a handler's error into a result. If the error wraps an OutcomeError, that sets the outcome, even if the run also
// timed out.
func resultOf(err error, timedOut bool) retry.Result {
	if err == nil {
		return retry.Result{Run: letter.Run{Outcome: letter.OutcomeHandled}}
	}
	result := failed(letter.OutcomeFailed, err.Error(), typeOf(err), "")
	if picked := DecidingError(err); picked != nil && picked.Failure != nil {
		result.Run = letter.Run{Outcome: picked.Outcome, Failure: *picked.Failure}
		result.Kind = kindOf(result, err)
		return result
	} else if picked != nil {
		result = failed(picked.Outcome, err.Error(), result.ErrorType, picked.Stack)
		result.RetryAfter = picked.RetryAfter
	} else if timedOut {
		result.Outcome = letter.OutcomeTimedOut
	}
	result.Failure = withPlace(result.WithCodeOf(err))
	if named, ok := errors.AsType[*CauseError](err); ok {
		result.Failure = result.WithCause(named.Cause)
	}
	result.Kind = kindOf(result, err)
	return result
}

// outcomesOfAnOutage are the outcomes that a failing dependency can cause. A message with an unknown outcome is never held, but
// the brake still counts it as evidence that nothing succeeds.
var outcomesOfAnOutage = []letter.Outcome{letter.OutcomeFailed, letter.OutcomeTimedOut, letter.OutcomeUnknown}

// kindOf returns the kind of outage that a failure suggests, or "" for none. RetryAfter suggests none, because it means that the
// problem is with this message.
func kindOf(result retry.Result, err error) retry.Kind {
	switch {
	case result.Outcome == letter.OutcomeUnavailable:
		return retry.Declared
	case result.RetryAfter != nil || !slices.Contains(outcomesOfAnOutage, result.Outcome):
		return ""
	}
	switch errkind.Of(err) {
	case errkind.NotServed:
		return retry.NotServed
	case errkind.InDoubt:
		return retry.InDoubt
	default:
		return retry.Other
	}
}

// DescribeRun returns the outcome and failure that the engine records for a handler's error,
// so that middleware can report the same.
func DescribeRun(err error, timedOut bool) letter.Run { return resultOf(err, timedOut).Run }

// panicked returns the result of a run that ended in a panic on the calling goroutine.
func panicked(text, valueType string) retry.Result {
	result := failed(letter.OutcomePanicked, text, valueType, string(debug.Stack()))
	result.Failure = withPlace(result.Failure)
	return result
}

// withPlace prefixes a panic's cause with the function that panicked. Otherwise all nil dereferences would share one cause.
func withPlace(f letter.Failure) letter.Failure {
	if place := crashreport.PlaceOf(f.Stack); place != "" {
		f.Cause = "in " + place + ": " + f.ToCause()
	}
	return f
}

// DecidingError returns the OutcomeError that decides err's outcome, or nil. In a chain, that is the
// outermost one. Among joined errors, morePatientThan chooses.
func DecidingError(err error) (picked *OutcomeError) {
	if e, ok := err.(*OutcomeError); ok { //nolint:errorlint // candidatesIn does the unwrapping
		return e
	}
	candidates := candidatesIn(err)
	// A skip acknowledges the message, so it must not hide another error.
	if slices.ContainsFunc(candidates, func(e *OutcomeError) bool { return !e.Skips() }) {
		candidates = slices.DeleteFunc(candidates, (*OutcomeError).Skips)
	}
	for _, e := range candidates {
		if e != nil && (picked == nil || e.morePatientThan(picked)) {
			picked = e
		}
	}
	return picked
}

// candidatesIn returns the DecidingError of each error that err wraps. The entry for a plain error is nil.
func candidatesIn(err error) (candidates []*OutcomeError) {
	var wrapped []error
	switch e := err.(type) { //nolint:errorlint // this function does the unwrapping
	case interface{ Unwrap() []error }:
		wrapped = e.Unwrap()
	case interface{ Unwrap() error }:
		wrapped = []error{e.Unwrap()}
	}
	// Some libraries' multi-error types expose their first error through As, and the rest through Unwrap.
	if list, ok := err.(interface{ As(any) bool }); ok && len(wrapped) <= 1 {
		var first *OutcomeError
		list.As(&first)
		candidates = append(candidates, first)
	}
	for _, inner := range wrapped {
		if inner != nil {
			candidates = append(candidates, DecidingError(inner))
		}
	}
	return candidates
}

// Skips reports whether e, which may be nil, acknowledges its message without handling it.
func (e *OutcomeError) Skips() bool {
	return e != nil && (e.Outcome == letter.OutcomeSkipped || e.Outcome == letter.OutcomeDuplicate)
}

// morePatientThan reports whether e takes priority over other. The priority is Unavailable, the longest
// RetryAfter, Permanent.
func (e *OutcomeError) morePatientThan(other *OutcomeError) bool {
	if unavailable := e.Outcome == letter.OutcomeUnavailable; unavailable != (other.Outcome == letter.OutcomeUnavailable) {
		return unavailable
	}
	return e.RetryAfter != nil && (other.RetryAfter == nil || *e.RetryAfter > *other.RetryAfter)
}

// typeOf names the first error in the chain that is more than a wrapper.
func typeOf(err error) string {
	for {
		name, inner := fmt.Sprintf("%T", err), errors.Unwrap(err)
		isWrapper := strings.HasPrefix(name, "*engine.") || strings.HasPrefix(name, "*fmt.")
		if inner == nil || !isWrapper {
			return name
		}
		err = inner
	}
}
