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

// isInDoubt reports whether a run that returned err may have taken effect. If the handler marked the
// error either way, the outermost mark decides. A joined error is in doubt if any of its parts is.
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
	// A deadline that passed says nothing of what happened before it.
	ranOut := timedOut || errors.Is(err, context.DeadlineExceeded)
	return errkind.MayHaveTakenEffect(err) || (ranOut && errkind.Of(err) != errkind.NotServed)
}

// unknown returns the error that makes an unknown letter with the given failure.
func (r Request) unknown(why letter.Failure, err error) error {
	why.OnceKey = r.keyHash()
	return &engine.OutcomeError{Outcome: letter.OutcomeUnknown, Err: err, Failure: &why}
}

// diagnose says what went wrong in an earlier run whose outcome is unknown. The own argument is that
// run's entry in the message's history, or zero. If the run never finished, endedProcess says whether it
// should count towards the pause. Of the runs that one crash interrupted, only one counts.
func (r Request) diagnose(earlier ledger.OnceRun, own letter.Run) (why letter.Failure, endedProcess bool) {
	isOwn := earlier.Owner.Message == shortHash(r.MessageID)
	// The history dates a crash by when it was found, not by the run's start. Its token therefore
	// differs, so match on the request ID.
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
