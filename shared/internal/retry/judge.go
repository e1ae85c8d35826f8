package retry

import (
	"time"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Result is how a run ended. The zero value means that there was no run.
type Result struct {
	letter.Run
	EndedAt time.Time
	// Kind is set for a failure that an outage could explain.
	Kind Kind `json:",omitempty"`
	// RetryAfter, if set, replaces the backoff. For a held message it can only lengthen the wait.
	RetryAfter *time.Duration `json:",omitempty"`
	// Uncertain is set if a timeout or a crash may have been another message's fault.
	Uncertain bool `json:",omitempty"`
	// CallSize is the number of messages in a batch call that failed as a whole. IsRepeat is set for all but one of those
	// messages, so that the failure is counted once.
	CallSize int  `json:",omitempty"`
	IsRepeat bool `json:",omitempty"`
}

// Finishes reports whether the message was handled or skipped.
func (r Result) Finishes() bool {
	return r.Outcome == letter.OutcomeHandled || r.Outcome == letter.OutcomeSkipped || r.Outcome == letter.OutcomeDuplicate
}

// NotRun is the result for a message that must wait without running, for example during an outage.
var NotRun = Result{Run: letter.Run{Outcome: letter.OutcomeBusy}}

// Failed reports whether the handler was called and did not finish the message.
func (r Result) Failed() bool {
	switch r.Outcome {
	case letter.OutcomeFailed, letter.OutcomePanicked, letter.OutcomeTimedOut, letter.OutcomeCrashed, letter.OutcomeRejected, letter.OutcomeUnavailable:
		return true
	default:
		return false
	}
}

// Facts are everything that Judge needs besides the history and the result.
type Facts struct {
	Now time.Time
	// Random is a number from 0 to 1. It adds jitter to the waits.
	Random float64
	// Born is when the message was sent or replayed, or when its delay ended.
	Born time.Time
	// Due is when the message's delay ends, and ExpiresAt is when its time to live ends. Either may be zero.
	Due, ExpiresAt time.Time
	// KeptUntil is the last moment at which the queue is sure to keep the message. Zero means no limit.
	KeptUntil time.Time
	// TimerAfter is the longest wait that does not use the timer's queue. It is zero if the message cannot use the timer.
	TimerAfter time.Duration
	// HungUntil is set if the run's handler is still running. It is the time by which the handler is sure to have ended.
	HungUntil time.Time
	// NeedsLetter forbids discarding the message. Its key is blocked, and only a letter can be used to release the key.
	NeedsLetter bool
	Outage      Outage
	// InBatches is set for a batch handler's message.
	InBatches bool
	// OthersSucceed applies if a whole batch call failed. It is set if another call has succeeded since the message first
	// failed.
	OthersSucceed bool
	// Probe is set if the message should run alone next, to test whether any message can succeed.
	Probe bool
}

// Judge returns a message's history after a run, and its fate. This is the only place where an attempt is charged.
//
// If there was no run, the fate follows from the history alone. So if a fate could not be carried out, the next delivery
// reaches the same fate without calling the handler.
func (p Policy) Judge(h History, r Result, f Facts) (History, Fate) {
	switch r.Outcome {
	case letter.OutcomeHandled:
		return h, Fate{Action: Acknowledge}
	case letter.OutcomeSkipped, letter.OutcomeDuplicate:
		return h, Fate{Action: Skip}
	case "":
		if len(h.Runs) == 0 && f.Due.After(h.NotBefore) {
			h.NotBefore = f.Due
		}
	case letter.OutcomeBusy: // the handler did not run, so the message only waits
		h = hold(h, p.HeldUntil(h, h.Held, f.Outage), f)
	default:
		h = p.record(h, r, f)
	}
	if !f.HungUntil.IsZero() {
		h.Hung, h.NotBefore = true, Later(h.NotBefore, f.HungUntil.UTC())
	}
	// End the wait when the time to live ends, so that the message is dead-lettered on time.
	if !f.ExpiresAt.IsZero() && !h.Hung && h.NotBefore.After(f.ExpiresAt) {
		h.NotBefore = f.ExpiresAt
	}

	fate := p.fateOf(h, f)
	switch {
	case (fate.Action == DeadLetter || fate.Action == Discard) && h.Last().OnceKey != "":
		fate = Fate{Action: DeadLetter, Reason: letter.Unknown} // Once would have reported "unknown" on the next run
	case fate.Action == Requeue:
		// The wait grows with the message's age, so that a message which always fails is tried less and less often.
		h.Spent, h.NotBefore = 0, Later(h.NotBefore, f.Now.UTC().Add(OutageBackoff(f.Now.Sub(f.Born), f.Random)))
		fate.Until = h.NotBefore
	case fate.Action == Wait:
		fate.Until, fate.Held = h.NotBefore, h.Held != "" && r.Outcome != ""
	case fate.Action == Run && r.Outcome != "" && r.Outcome != letter.OutcomeCrashed && !r.IsShared():
		fate = Fate{Action: Wait, Until: f.Now} // only a crash or a failed batch call is retried within one delivery
	}
	return h, fate
}

// record adds a failed run to a history, and either holds the message or charges an attempt.
func (p Policy) record(h History, r Result, f Facts) History {
	if h.Shared && len(h.Runs) > 1 {
		h.Runs = h.Runs[:len(h.Runs)-1] // keep only the latest shared failure, so that splits do not fill the history
	}
	h = h.With(r.Run)
	h.Crash = nil
	h.Held, h.Hung, h.Shared = "", false, r.IsShared()
	if r.Outcome == letter.OutcomeMalformed || r.Outcome == letter.OutcomeUnknown {
		return h // these outcomes are never retried, so no attempt is charged
	}
	ended := r.EndedAt.UTC()
	if r.Kind != Declared {
		h.OutageSince = time.Time{}
	} else if h.OutageSince.IsZero() {
		h.OutageSince = ended
	}
	if limit := p.HeldUntil(h, r.Kind, f.Outage); limit.After(f.Now) && !mustSplit(r, f) {
		h.Held, h.CallLimit = r.Kind, callLimitWhileHeld(h, r, f)
		h = hold(h, limit, f)
		if extra := ended.Add(r.requestedWait()).Sub(h.NotBefore); extra > 0 {
			h.NotBefore, h.OutageWaits = h.NotBefore.Add(extra), h.OutageWaits+extra
		}
		return h
	}
	if h.CallLimit = callLimitAfter(r, f); r.IsShared() {
		return h
	}
	if r.Uncertain && (r.Outcome == letter.OutcomeTimedOut || r.Outcome == letter.OutcomeCrashed) && h.NextAttempt() >= p.Attempts {
		return h // the last attempt is not charged, and is repeated alone
	}
	h.Spent++
	h.Total++
	if r.Outcome == letter.OutcomeRejected || (h.Spent >= p.Attempts && p.whenExhausted(f) != Requeue) {
		return h // no retry follows, so set no backoff: it would only delay the letter if sending fails
	}
	wait := p.Backoff.Wait(h.Spent, f.Random)
	if r.RetryAfter != nil {
		wait = r.requestedWait()
	}
	h.NotBefore = ended.Add(wait)
	return h
}

// maxRetryAfter caps RetryAfter so that NotBefore stays encodable. No queue keeps a message this long.
const maxRetryAfter = 365 * 24 * time.Hour

// requestedWait returns RetryAfter within its limits, or 0 if it is not set.
func (r Result) requestedWait() time.Duration {
	if r.RetryAfter == nil {
		return 0
	}
	return min(max(*r.RetryAfter, 0), maxRetryAfter)
}

// fateOf returns the action and the reason that follow from a history.
func (p Policy) fateOf(h History, f Facts) Fate {
	last := h.Last().Outcome
	expired := !f.ExpiresAt.IsZero() && !f.Now.Before(f.ExpiresAt)
	switch {
	case h.Hung && h.NotBefore.After(f.Now):
		return Fate{Action: Wait}
	case last == letter.OutcomeMalformed:
		return Fate{Action: DeadLetter, Reason: letter.Malformed}
	case last == letter.OutcomeUnknown:
		return Fate{Action: DeadLetter, Reason: letter.Unknown}
	case last == letter.OutcomeRejected:
		return Fate{Action: DeadLetter, Reason: letter.Rejected}
	case h.Spent >= p.Attempts:
		return Fate{Action: p.whenExhausted(f), Reason: reasonFor(last)}
	case expired && h.Held != "": // a held message's error is more useful than "expired"
		return Fate{Action: DeadLetter, Reason: letter.Exhausted}
	case expired:
		return Fate{Action: DeadLetter, Reason: letter.Expired}
	case !h.NotBefore.After(f.Now):
		return Fate{Action: Run}
	case !f.CanKeepUntil(h.NotBefore):
		return Fate{Action: DeadLetter, Reason: reasonFor(last)}
	default:
		return Fate{Action: Wait}
	}
}

// CanKeepUntil reports whether a message can wait until the given time without being deleted by its queue.
func (f Facts) CanKeepUntil(then time.Time) bool {
	if wait := then.Sub(f.Now); f.TimerAfter > 0 && wait > f.TimerAfter {
		return wait <= message.MaxDelay+ClockSkew
	}
	return f.KeptUntil.IsZero() || !then.After(f.KeptUntil)
}

// ClockSkew is added to the longest allowed delay, because a producer's clock may be ahead.
const ClockSkew = time.Hour

func (p Policy) whenExhausted(f Facts) Action {
	switch {
	case p.OnExhausted == OnExhaustedDiscard && !f.NeedsLetter:
		return Discard
	case p.OnExhausted == OnExhaustedRequeue && f.Now.Sub(f.Born) < p.MaxAge:
		return Requeue
	default:
		return DeadLetter
	}
}

func reasonFor(last letter.Outcome) letter.Reason {
	switch last {
	case letter.OutcomeTimedOut:
		return letter.Timeout
	case letter.OutcomeCrashed:
		return letter.Crashed
	default:
		return letter.Exhausted
	}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
