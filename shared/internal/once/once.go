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
	// CopyOf is the ID of the letter that the message was edited from.
	CopyOf string
	// Payload, unless empty, must equal that of any earlier run for the key.
	Payload string
	Window  time.Duration
	// RunIfUnknown runs the function again after a run whose outcome is unknown.
	RunIfUnknown bool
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
	key := ledger.HoldKey(r.Key)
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
	_, _ = r.Ledger.SaveOnce(ctx, key, run)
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
		claim.Payload = ledger.HoldKey(r.Payload)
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
			if errors.Is(err, errUnknown) {
				r.AfterLetter(func(ctx context.Context) { r.noteRefusal(ctx, key, earlier) })
			}
			return claim, err
		}
		claim.Serial = earlier.Serial + 1
	}
	return claim, errInProgress
}

// maxTries bounds the writes of one change when other processes write too.
const maxTries = 3

// noteRefusal records that the message has a letter which says that a run's outcome is unknown, so
// that its replay may run. If this fails, the replay is refused and makes another such letter.
// It records the letter's ID, as equal RabbitMQ messages share the one that a handler sees.
func (r Request) noteRefusal(ctx context.Context, key string, run ledger.OnceRun) {
	for range maxTries {
		run.Refused = append(run.Refused[max(len(run.Refused)-maxRefused+1, 0):], ledger.OnceRefusal{Message: ledger.HoldKey(r.MessageID), Replay: r.Replay})
		run.Serial++
		stored, err := r.Ledger.SaveOnce(ctx, key, run)
		if !errors.Is(err, ledger.ErrConflict) || stored.Token != run.Token {
			return
		}
		run = stored
	}
}

// maxRefused bounds a row. The replay of a letter that has dropped off the list is refused once more.
const maxRefused = 32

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
	case earlier.State == "" && len(earlier.Refused) == 0 && own < 0 && !workerDied && claim.StartedAt.Before(earlier.LeaseUntil):
		return errInProgress
	case r.RunIfUnknown || r.overrules(earlier):
		return nil
	default:
		return errUnknown
	}
}

// overrules reports whether this is the replay of a letter which said that the run's outcome is unknown.
// Whoever replays any other letter has not been told of the run, and so has not decided to repeat it.
func (r Request) overrules(earlier ledger.OnceRun) bool {
	return r.Replay > 0 && earlier.StartedAt.Before(r.ReplayedAt) && slices.ContainsFunc(earlier.Refused, func(f ledger.OnceRefusal) bool {
		return (f.Message == ledger.HoldKey(r.MessageID) && f.Replay != r.Replay) || (r.CopyOf != "" && f.Message == ledger.HoldKey(r.CopyOf))
	})
}

// tokenOf identifies a run by what its message's history keeps of it.
func tokenOf(requestID string, startedAt time.Time, t engine.Turn) string {
	return ledger.HoldKey(fmt.Sprint(requestID, " ", startedAt.UnixNano(), " ", t.MessageID, " ", t.Replay))
}
