// Package once runs a function once for each key, across processes. It implements consumer.Once.
//
// A run first claims its key with a conditional write to the ledger. When the run ends, it marks the key as done, free or
// unknown. A claim that is never marked shows that its run died.
package once

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// Request is one message's request to run under a key.
type Request struct {
	Key string
	// Payload, unless empty, must equal the payload of any earlier run for the key.
	Payload string
	Window  time.Duration
	// Step identifies the call of consumer.Once. Content is everything that the producer put in the message.
	Step    Step
	Content string
	// RunIfUnknown and ShareKeys are as in consumer.OnceOptions.
	RunIfUnknown, ShareKeys bool
	// OnUnrecorded is called if the function may have taken effect, but its result could not be written to the ledger.
	OnUnrecorded func()
	engine.Turn
}

// writeTimeout limits the ledger writes that follow a run. They cannot use the run's context, which may have ended.
const writeTimeout = 3 * time.Second

// Do calls run, unless the key's state forbids it or the step is paused.
func Do(ctx context.Context, r Request, run func() error) error {
	claim, err := r.claim(ctx)
	if err != nil {
		return err
	}
	claim.State = ledger.OnceUnknown // if run panics
	key := r.keyHash()
	if !r.RunIfUnknown {
		r.Open.Add(key)
	}
	defer func() {
		if claim.State != ledger.OnceUnknown {
			r.Open.Remove(key)
		}
		r.finish(ctx, claim)
	}()
	switch err = run(); {
	case err == nil:
		claim.State = ledger.OnceDone
	case !isInDoubt(err, errors.Is(ctx.Err(), context.DeadlineExceeded)):
		claim.State = ledger.OnceFree
	case !r.RunIfUnknown:
		return r.unknown(engine.DescribeRun(err, false).Failure, err)
	case engine.DescribeRun(err, false).Outcome == letter.OutcomeUnknown:
		return &engine.OutcomeError{Outcome: letter.OutcomeFailed, Err: err}
	}
	return err
}

func (r Request) keyHash() string { return ledger.HashKey(r.Key) }

// finish records how a run ended. If the write fails, the claim stays and the outcome counts as unknown.
func (r Request) finish(ctx context.Context, run ledger.OnceRun) {
	limit := writeTimeout
	if left := time.Until(r.ReturnBy); left > 0 {
		limit = min(limit, left) // otherwise a slow ledger would make a finished run count as hung
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	now := r.Now().UTC()
	run.LeaseUntil, run.KeptUntil = now, now.Add(r.Window)
	run.Serial++
	r.Finished.Add(r.keyHash(), run)
	_, err := r.Ledger.SaveOnce(ctx, r.keyHash(), run)
	if r.RunIfUnknown {
		return
	}
	if err != nil && run.State != ledger.OnceFree {
		r.OnUnrecorded()
	}
	r.pause().note(ctx, run)
}

// claim takes the key. Most keys have no row yet, and then this costs one write.
func (r Request) claim(ctx context.Context) (ledger.OnceRun, error) {
	key, lease := r.keyHash(), r.Now().UTC().Add(r.TimeLeft)
	claim := ledger.OnceRun{
		Index: r.Index, RequestID: r.RequestID, Worker: r.Worker, Token: r.tokenOf(r.RequestID, r.StartedAt), Owner: r.owner(),
		StartedAt: r.StartedAt.UTC(), LeaseUntil: lease, KeptUntil: lease.Add(r.Window), Serial: 1,
	}
	if r.Payload != "" {
		claim.Payload = ledger.HashKey(r.Payload)
	}
	if done, ok := r.Finished.Get(key); ok {
		if err := r.mayFollow(ctx, done, claim); err != nil {
			return claim, err
		}
	}
	if !r.RunIfUnknown && r.pause().isOn(ctx) {
		// Check the key first. A message that would not run anyway need not wait, and must not use up the pause's trial run.
		earlier, err := r.Ledger.Once(ctx, key)
		if err != nil {
			return claim, notClaimed(err)
		}
		if err := r.mayFollow(ctx, earlier, claim); err != nil {
			return claim, err
		}
		if !r.pause().takeTry(ctx, claim.Token) {
			return claim, errPaused
		}
	}
	if !r.RunIfUnknown && r.Alone {
		if err := r.Ledger.SaveOnceKeys(ctx, r.MessageID, append(r.Open.List(), key), claim.KeptUntil); err != nil {
			return claim, notClaimed(err)
		}
	}
	for range maxTries {
		earlier, err := r.Ledger.SaveOnce(ctx, key, claim)
		switch {
		case err == nil:
			return claim, nil
		case !errors.Is(err, ledger.ErrConflict):
			return claim, notClaimed(err)
		}
		r.Finished.Add(key, earlier)
		if err := r.mayFollow(ctx, earlier, claim); err != nil {
			return claim, err
		}
		claim.Serial = earlier.Serial + 1
	}
	return claim, errInProgress
}

// maxTries is how many times a write is tried when it conflicts with other processes' writes.
const maxTries = 3

func notClaimed(err error) error {
	return &engine.OutcomeError{Outcome: letter.OutcomeUnavailable, Err: &engine.NoEffectError{Err: fmt.Errorf("claim the message's key: %w", err)}}
}

// tokenOf identifies a run. It uses only values that the message's history keeps, so the run can be found there later.
func (r Request) tokenOf(requestID string, startedAt time.Time) string {
	return ledger.HashKey(fmt.Sprint(requestID, " ", startedAt.UnixNano(), " ", r.MessageID, " ", r.Replay))
}
