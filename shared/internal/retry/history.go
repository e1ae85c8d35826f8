package retry

import (
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// maxRuns is the most runs that a history keeps. It keeps the first run and the most recent runs.
const maxRuns = 20

// History is what is known of a message's earlier runs. It is stored in ledger
// rows and envelopes. The zero value is a message that has never run.
type History struct {
	// Spent counts the attempts since the message last started over.
	Spent int `json:"spent,omitempty"`
	// Total counts all attempts, including those from before the message was requeued.
	Total int          `json:"total,omitempty"`
	Runs  []letter.Run `json:"runs,omitempty"`
	// NotBefore is when the current backoff ends.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Hung is set if the last run's handler was abandoned and may still be running. In that case the message is not
	// dead-lettered or discarded before NotBefore, by which time the handler is sure to have ended.
	Hung bool `json:"hung,omitempty"`
	// Crash is set if a worker's death interrupted a run. It is cleared when a later run fails.
	Crash *Crash `json:"crash,omitempty"`
	// Held is the last failure's Kind if that failure caused the message to be held. Otherwise it is empty.
	Held Kind `json:"held,omitempty"`
	// OutageSince is when the current unbroken series of Unavailable errors began.
	OutageSince time.Time `json:"outage_since,omitzero"`
	// OutageWaits is the total time that the message has been told to wait while held.
	OutageWaits time.Duration `json:"outage_waits,omitempty"`
	// Shared is set if the last run was in a batch call with other messages, and the whole call failed.
	Shared bool `json:"shared,omitempty"`
	// CallLimit is the most messages that this message's next batch call may have. Zero means no limit.
	CallLimit int `json:"call_limit,omitempty"`
}

// Crash describes a worker's death. Each message that was running at the time gets a Crash.
type Crash struct {
	RequestID string `json:"request_id"`
	letter.Failure
	// IsMain is set for exactly one of the messages that were running. If the message that caused the crash is known, it is
	// that message. Only the main Crash has the stack.
	IsMain bool `json:"main,omitempty"`
}

// NextAttempt is the number the handler will see on the next run.
func (h History) NextAttempt() int { return h.Spent + 1 }

// IsUntried reports whether the message has never failed, except as part of a batch call that failed as a whole.
func (h History) IsUntried() bool { return len(h.Runs) == 0 || (h.Shared && h.Total == 0) }

// Last returns the latest run, or the zero Run.
func (h History) Last() letter.Run {
	if len(h.Runs) == 0 {
		return letter.Run{}
	}
	return h.Runs[len(h.Runs)-1]
}

// The error types of runs that ended their process.
const (
	// Abandoned is the error type of a handler that ignored its timeout.
	Abandoned = "timeout"
	// SandboxLost is the error type of a crash that left no report. The only evidence is the ledger's record that the run
	// began.
	SandboxLost = "crash"
)

func (h History) has(outcome letter.Outcome, errorType string) bool {
	return slices.ContainsFunc(h.Runs, func(r letter.Run) bool {
		return r.Outcome == outcome && (errorType == "" || r.ErrorType == errorType)
	})
}

// HasCrashed reports whether a process has died while the message ran alone.
func (h History) HasCrashed() bool { return h.has(letter.OutcomeCrashed, "") }

// HasLostSandbox reports whether the whole sandbox, supervisor included, has died while the message ran alone.
func (h History) HasLostSandbox() bool { return h.has(letter.OutcomeCrashed, SandboxLost) }

// HasEndedProcess reports whether the message has crashed or hung.
func (h History) HasEndedProcess() bool {
	return h.HasCrashed() || h.has(letter.OutcomeTimedOut, Abandoned)
}

// NeedsIsolation reports whether the message must run alone next time. It must if it has crashed or hung before. It also must
// if it has timed out before and this is its last attempt.
func (p Policy) NeedsIsolation(h History) bool {
	return h.HasEndedProcess() || (h.NextAttempt() >= p.Attempts && h.has(letter.OutcomeTimedOut, ""))
}

// With returns h with run added. It does not charge an attempt.
func (h History) With(run letter.Run) History {
	runs := h.Brief()
	if len(runs) >= maxRuns {
		runs = slices.Delete(runs, 1, len(runs)-maxRuns+2)
	}
	h.Runs = append(runs, run)
	return h
}

// Brief returns the runs with each failure shortened. A history keeps only its last failure in
// full.
func (h History) Brief() []letter.Run {
	runs := slices.Clone(h.Runs)
	if n := len(runs); n > 0 {
		runs[n-1].Failure = runs[n-1].Brief()
	}
	return runs
}
