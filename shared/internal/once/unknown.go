package once

import (
	"context"
	"errors"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/errkind"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// isInDoubt reports whether a run that returned err may have taken effect. If the handler used consumer.UnknownOutcome or
// consumer.NoEffect, the outermost of them decides. A joined error is in doubt if any of its parts is.
func isInDoubt(err error, timedOut bool) bool {
	for link := err; link != nil; link = errors.Unwrap(link) {
		switch e := link.(type) { //nolint:errorlint // this loop does the unwrapping
		case *engine.NoEffectError:
			return false
		case *engine.OutcomeError:
			if e.Outcome == letter.OutcomeUnknown {
				return true
			}
		case interface{ Unwrap() []error }:
			if slices.ContainsFunc(e.Unwrap(), func(inner error) bool { return inner != nil && isInDoubt(inner, timedOut) }) {
				return true
			}
			if _, stated := errors.AsType[*engine.NoEffectError](link); stated {
				return false
			}
		}
	}
	// After a timeout the run may have taken effect, unless the error shows that the request was never served.
	ranOut := timedOut || errors.Is(err, context.DeadlineExceeded)
	return errkind.MayHaveTakenEffect(err) || (ranOut && errkind.Of(err) != errkind.NotServed)
}

// unknown returns the error that dead-letters the message, with the reason "unknown" and the given failure.
func (r Request) unknown(why letter.Failure, err error) error {
	why.OnceKey = r.keyHash()
	return &engine.OutcomeError{Outcome: letter.OutcomeUnknown, Err: err, Failure: &why}
}

// diagnose says what went wrong in an earlier run whose outcome is unknown. The own argument is that run's entry in the
// message's history, or zero. If the run never finished, endedProcess says whether the run should count towards the pause. If
// one crash interrupted several runs, only one of them counts.
func (r Request) diagnose(earlier ledger.OnceRun, own letter.Run) (why letter.Failure, endedProcess bool) {
	isOwn := earlier.Owner.Message == shortHash(r.MessageID)
	// For a crash, the history records when it was detected, not when the run began. The run's token cannot be computed from
	// that, so match on the request ID.
	crashed := slices.IndexFunc(r.Runs, func(run letter.Run) bool {
		return run.Outcome == letter.OutcomeCrashed && run.RequestID == earlier.RequestID
	})
	var text string
	switch {
	case own.Outcome != "":
		return own.Failure, true
	case isOwn && crashed >= 0:
		return r.Runs[crashed].Failure, true
	case isOwn && r.Crash != nil && r.Crash.RequestID == earlier.RequestID:
		return r.Crash.Failure, r.Crash.IsMain
	case !isOwn && earlier.Owner.Message != "":
		text = "it has the key of another message, whose run may have taken effect"
	case earlier.State == "":
		text = "its run left no record of its end, as when Lambda loses the sandbox or the ledger is down"
	default:
		text = "an earlier run for its key died or timed out, and may have taken effect"
	}
	return letter.NewFailure(text, "", ""), false
}
