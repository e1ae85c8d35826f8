package retry

import (
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// Action is what to do with a message next.
type Action int

// The actions Decide chooses from.
const (
	Run        Action = iota // call the handler
	Wait                     // put it back until History.NotBefore
	DeadLetter               // send a letter, then acknowledge
	Discard                  // count it and acknowledge
	Requeue                  // send it round again with StartOver
)

// Verdict is an action and, for one that gives up, the reason.
type Verdict struct {
	Action Action
	Reason letter.Reason
}

// Times holds the times that a decision depends on.
type Times struct {
	Now time.Time
	// Born is when the message was sent or replayed.
	Born time.Time
	// KeptUntil is the last moment at which its queue is sure to hold it.
	// Zero means no limit.
	KeptUntil time.Time
	// ExpiresAt is the end of its time to live, or zero.
	ExpiresAt time.Time
}

// Decide says what becomes of a message with history h. It depends on nothing
// else, so a verdict that could not be carried out is reached again when the
// message is next delivered, without another run.
func (p Policy) Decide(h History, t Times) Verdict {
	last := h.Last().Outcome
	switch {
	case h.Hung && h.NotBefore.After(t.Now):
		return Verdict{Action: Wait}
	case last == letter.OutcomeMalformed:
		return Verdict{DeadLetter, letter.Malformed}
	case last == letter.OutcomeUnknown:
		return Verdict{DeadLetter, letter.Unknown}
	case last == letter.OutcomeRejected:
		return Verdict{DeadLetter, letter.Rejected}
	case h.Spent >= p.Attempts:
		return Verdict{p.whenExhausted(t), reasonFor(last)}
	case !t.ExpiresAt.IsZero() && !t.Now.Before(t.ExpiresAt):
		return Verdict{DeadLetter, letter.Expired}
	case !h.NotBefore.After(t.Now):
		return Verdict{Action: Run}
	case !t.KeptUntil.IsZero() && h.NotBefore.After(t.KeptUntil):
		// The queue would delete it during the wait.
		return Verdict{DeadLetter, reasonFor(last)}
	default:
		return Verdict{Action: Wait}
	}
}

func (p Policy) whenExhausted(t Times) Action {
	switch {
	case p.OnExhausted == OnExhaustedDiscard:
		return Discard
	case p.OnExhausted == OnExhaustedRequeue && t.Now.Sub(t.Born) < p.MaxAge:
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
