// Package once runs a function once for each key, across processes. It is the
// mechanism of consumer.Once.
//
// A run first claims its key with a conditional write to the ledger, and afterwards
// marks it done or frees it. A claim that is left behind shows that a run died.
package once

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// Request is one message's turn at a key.
type Request struct {
	Key string
	// Payload, unless empty, must equal that of any earlier run for the key.
	Payload string
	Window  time.Duration
	// RunIfUnknown runs the function again after a run whose outcome is unknown.
	RunIfUnknown bool
	// OnUnrecorded is called if the function may have taken effect, and the ledger could not be told.
	OnUnrecorded func()
	engine.Turn
}

// The errors of a message that must not run. Each has the outcome that it calls for.
var (
	ErrDuplicate  = refusal(letter.OutcomeDuplicate, "its key has been handled")
	errInProgress = refusal(letter.OutcomeBusy, "a run for its key is under way")
	errMismatch   = refusal(letter.OutcomeRejected, "its key has been used with another payload")
	errUnknown    = refusal(letter.OutcomeUnknown, "an earlier run for its key died or timed out, and may have taken effect")
)

func refusal(outcome letter.Outcome, text string) error {
	return &engine.OutcomeError{Outcome: outcome, Err: errors.New(text)}
}

// writeTimeout limits the write after a run, whose own context may have ended.
const writeTimeout = 3 * time.Second

// Do calls run, unless the key's state forbids it.
func Do(ctx context.Context, r Request, run func() error) error {
	key := ledger.HashKey(r.Key)
	claim, err := r.claim(ctx, key)
	if err != nil {
		return err
	}
	claim.State = ledger.OnceUnknown // if run panics
	defer func() { r.finish(ctx, key, claim) }()
	switch err = run(); {
	case err == nil:
		claim.State = ledger.OnceDone
	case !errors.Is(ctx.Err(), context.DeadlineExceeded):
		claim.State = ledger.OnceFree
	case !r.RunIfUnknown: // the history must show a timeout, whatever the handler called it
		return &engine.OutcomeError{Outcome: letter.OutcomeTimedOut, Err: err}
	}
	return err
}

// finish records how a run ended. If the write fails, the claim stays and the outcome counts as unknown.
func (r Request) finish(ctx context.Context, key string, run ledger.OnceRun) {
	limit := writeTimeout
	if left := time.Until(r.ReturnBy); left > 0 {
		limit = min(limit, left) // or a slow ledger would make a finished run count as hung
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	now := r.Now().UTC()
	run.LeaseUntil, run.KeptUntil = now, now.Add(r.Window)
	run.Serial++
	r.Finished.Add(key, run)
	if _, err := r.Ledger.SaveOnce(ctx, key, run); err != nil && run.State != ledger.OnceFree && !r.RunIfUnknown {
		r.OnUnrecorded()
	}
}

// claim takes the key. With no row, as for most messages, that is one call.
func (r Request) claim(ctx context.Context, key string) (ledger.OnceRun, error) {
	now := r.Now().UTC()
	lease := now.Add(r.TimeLeft)
	claim := ledger.OnceRun{
		Index: r.Index, RequestID: r.RequestID, Worker: r.Worker, Token: tokenOf(r.RequestID, r.StartedAt, r.Turn),
		StartedAt: now, LeaseUntil: lease, KeptUntil: lease.Add(r.Window), Serial: 1,
	}
	if r.Payload != "" {
		claim.Payload = ledger.HashKey(r.Payload)
	}
	if done, ok := r.Finished.Get(key); ok {
		if err := r.mayFollow(done, claim); err != nil {
			return claim, err
		}
	}
	for range maxTries {
		earlier, err := r.Ledger.SaveOnce(ctx, key, claim)
		switch {
		case err == nil:
			return claim, nil
		case !errors.Is(err, ledger.ErrConflict):
			return claim, &engine.OutcomeError{Outcome: letter.OutcomeUnavailable, Err: fmt.Errorf("claim the message's key: %w", err)}
		}
		r.Finished.Add(key, earlier)
		if err := r.mayFollow(earlier, claim); err != nil {
			return claim, err
		}
		claim.Serial = earlier.Serial + 1
	}
	return claim, errInProgress
}

// maxTries bounds the writes of one change when other processes write too.
const maxTries = 3

// mayFollow returns nil if claim may take the key from an earlier run, and otherwise why not.
func (r Request) mayFollow(earlier, claim ledger.OnceRun) error {
	// If that run is in this message's history, the history shows how it ended.
	own := slices.IndexFunc(r.Runs, func(run letter.Run) bool { return tokenOf(run.RequestID, run.StartedAt, r.Turn) == earlier.Token })
	workerDied := earlier.RequestID == claim.RequestID && earlier.Worker < claim.Worker
	switch {
	case earlier.State == ledger.OnceFree || !claim.StartedAt.Before(earlier.KeptUntil):
		return nil
	case earlier.Payload != claim.Payload && earlier.Payload != "" && claim.Payload != "":
		return errMismatch
	case earlier.State == ledger.OnceDone:
		return ErrDuplicate
	case earlier.State == "" && own >= 0 && (r.Runs[own].Outcome == letter.OutcomeFailed || r.Runs[own].Outcome == letter.OutcomeUnavailable):
		return nil // it failed or never began, and then the key could not be freed
	case !r.UnknownAt.IsZero() && !earlier.StartedAt.After(r.UnknownAt):
		return nil // an operator has read that this run's outcome is unknown, and has chosen to repeat it
	case earlier.State == "" && own < 0 && !workerDied && claim.StartedAt.Before(earlier.LeaseUntil):
		return errInProgress
	case r.RunIfUnknown:
		return nil
	default:
		return errUnknown
	}
}

// tokenOf identifies a run by what its message's history keeps of it.
func tokenOf(requestID string, startedAt time.Time, t engine.Turn) string {
	return ledger.HashKey(fmt.Sprint(requestID, " ", startedAt.UnixNano(), " ", t.MessageID, " ", t.Replay))
}
