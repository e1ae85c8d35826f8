package once

import (
	"context"
	"errors"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// The errors for a message that must not run. Most of them carry the outcome that the engine should record.
var (
	// ErrDuplicate means that another message, or another delivery of this one, has finished the key.
	ErrDuplicate = refusal(letter.OutcomeDuplicate, "its key has been handled")
	// ErrFinished means that an earlier run of this same message finished the key, but failed after this step.
	ErrFinished = errors.New("an earlier run of the message finished this step")

	errInProgress = refusal(letter.OutcomeBusy, "a run for its key is under way")
	errMismatch   = refusal(letter.OutcomeRejected, "its key has been used with another payload")
)

func refusal(outcome letter.Outcome, text string) error {
	return &engine.OutcomeError{Outcome: outcome, Err: errors.New(text)}
}

// mayFollow returns nil if claim may take the key from an earlier run, and otherwise an error that says why not.
func (r Request) mayFollow(ctx context.Context, earlier, claim ledger.OnceRun) error {
	now, unfinished := r.Now(), earlier.State == ""
	// If the earlier run is in this message's history, the history shows how it ended.
	var own letter.Run
	if i := slices.IndexFunc(r.Runs, func(run letter.Run) bool { return r.tokenOf(run.RequestID, run.StartedAt) == earlier.Token }); i >= 0 {
		own = r.Runs[i]
	}
	workerDied := earlier.RequestID == claim.RequestID && earlier.Worker < claim.Worker
	isRetry := earlier.Owner.Message == claim.Owner.Message && (len(r.Runs) > 0 || r.Replay > 0 || workerDied)
	isForeign := !r.ShareKeys && areDifferentSteps(earlier.Owner, claim.Owner)
	switch {
	case earlier.State == ledger.OnceFree || !now.Before(earlier.KeptUntil):
		return nil
	case earlier.State == ledger.OnceDone && isForeign:
		return r.Step.Collision()
	case earlier.Payload != claim.Payload && earlier.Payload != "" && claim.Payload != "":
		return errMismatch
	case earlier.State == ledger.OnceDone && (isRetry || own.Outcome != ""):
		return ErrFinished
	case earlier.State == ledger.OnceDone:
		return ErrDuplicate
	case unfinished && (own.Outcome == letter.OutcomeFailed || own.Outcome == letter.OutcomeUnavailable):
		return nil // the earlier run failed or never began, but could not free the key
	case !r.UnknownAt.IsZero() && !earlier.StartedAt.After(r.UnknownAt):
		return nil // an operator replayed the unknown letter, and so chose to repeat the earlier run
	case unfinished && own.Outcome == "" && !workerDied && now.Before(earlier.LeaseUntil):
		return errInProgress
	case isForeign:
		return r.Step.Collision()
	case r.RunIfUnknown:
		return nil
	}
	why, endedProcess := r.diagnose(earlier, own)
	if unfinished && endedProcess { // the earlier run died before it could add itself to the pause's count
		earlier.State = ledger.OnceUnknown
		r.pause().note(ctx, earlier)
	}
	return r.unknown(why, errors.New(why.Error))
}
