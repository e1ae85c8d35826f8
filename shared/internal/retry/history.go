package retry

import (
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// maxRuns bounds a history: the first run and the latest ones are kept.
const maxRuns = 20

// History is what is known of a message's earlier runs. It is stored in ledger
// rows and envelopes. The zero value is a message that has never run.
type History struct {
	// Spent counts the attempts since the message last started over.
	Spent int `json:"spent,omitempty"`
	// Total counts the attempts of all rounds.
	Total int          `json:"total,omitempty"`
	Runs  []letter.Run `json:"runs,omitempty"`
	// NotBefore is when the current backoff ends.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Hung postpones giving up until NotBefore, by when the handler that was abandoned on the last
	// attempt is sure to have ended.
	Hung bool `json:"hung,omitempty"`
	// OutageSince is when the current stretch of Unavailable began.
	OutageSince time.Time `json:"outage_since,omitzero"`
	// OutageWaits adds up the message's waits in all outages, declared or detected.
	OutageWaits time.Duration `json:"outage_waits,omitempty"`
}

// NextAttempt is the number the handler will see on the next run.
func (h History) NextAttempt() int { return h.Spent + 1 }

// Last returns the latest run, or the zero Run.
func (h History) Last() letter.Run {
	if len(h.Runs) == 0 {
		return letter.Run{}
	}
	return h.Runs[len(h.Runs)-1]
}

// The error types of runs that cost their process.
const (
	// Abandoned is that of a handler that ignored its timeout.
	Abandoned = "timeout"
	// SandboxLost is that of a crash that left only a start in the ledger.
	SandboxLost = "crash"
)

func (h History) has(outcome letter.Outcome, errorType string) bool {
	return slices.ContainsFunc(h.Runs, func(r letter.Run) bool {
		return r.Outcome == outcome && (errorType == "" || r.ErrorType == errorType)
	})
}

// HasCrashed reports whether a process has died while the message ran alone.
func (h History) HasCrashed() bool { return h.has(letter.OutcomeCrashed, "") }

// HasLostSandbox reports whether such a crash took the whole sandbox, supervisor included.
func (h History) HasLostSandbox() bool { return h.has(letter.OutcomeCrashed, SandboxLost) }

// HasEndedProcess reports whether the message has crashed or hung.
func (h History) HasEndedProcess() bool {
	return h.HasCrashed() || h.has(letter.OutcomeTimedOut, Abandoned)
}

// NeedsIsolation reports whether the message's next run must have the process to itself. That
// is so if it may end the process, or if it has timed out and this is its last attempt.
func (p Policy) NeedsIsolation(h History) bool {
	return h.HasEndedProcess() || (h.NextAttempt() >= p.Attempts && h.has(letter.OutcomeTimedOut, ""))
}

// Result is a run that did not succeed, with the wait its error asked for.
type Result struct {
	letter.Run
	// RetryAfter, if set, replaces the backoff. In an outage it can only lengthen the wait.
	RetryAfter *time.Duration
	// Uncertain is set if a timeout or a crash may have been another message's fault.
	Uncertain bool
	// Unreachable is set if the error says that a dependency could not be reached or was throttling.
	Unreachable bool
}

// Record returns h with one more failed run, which ended at the given time.
func (p Policy) Record(h History, r Result, ended time.Time, random float64) History {
	ended = ended.UTC()
	h = h.With(r.Run)
	if r.Outcome == letter.OutcomeMalformed || r.Outcome == letter.OutcomeUnknown {
		return h // the handler never ran, so this is no attempt
	}
	if r.Uncertain && (r.Outcome == letter.OutcomeTimedOut || r.Outcome == letter.OutcomeCrashed) && h.NextAttempt() >= p.Attempts {
		return h // it gets its last attempt again, alone
	}
	if r.Outcome != letter.OutcomeUnavailable {
		h.OutageSince = time.Time{}
	} else {
		if h.OutageSince.IsZero() {
			h.OutageSince = ended
		}
		if ended.Sub(h.OutageSince) < p.MaxOutage {
			h = Hold(h, ended, time.Time{}, random)
			if extra := ended.Add(r.requestedWait()).Sub(h.NotBefore); extra > 0 {
				h.NotBefore, h.OutageWaits = h.NotBefore.Add(extra), h.OutageWaits+extra
			}
			return h
		}
	}
	h.Spent++
	h.Total++
	wait := p.Backoff.Wait(h.Spent, random)
	if r.RetryAfter != nil {
		wait = r.requestedWait()
	}
	h.NotBefore = ended.Add(wait)
	return h
}

// requestedWait returns RetryAfter within its limits, or 0 if it is not set.
func (r Result) requestedWait() time.Duration {
	if r.RetryAfter == nil {
		return 0
	}
	return min(max(*r.RetryAfter, 0), maxRetryAfter)
}

// maxRetryAfter caps RetryAfter so that NotBefore stays encodable. No queue keeps a message this
// long.
const maxRetryAfter = 365 * 24 * time.Hour

// StartOver returns h with no attempts spent, for a message of the given age. The wait grows with
// the age, so that a message which always fails is tried less and less often.
func StartOver(h History, now time.Time, age time.Duration, random float64) History {
	h.Spent = 0
	if rest := now.UTC().Add(OutageBackoff(age, random)); rest.After(h.NotBefore) {
		h.NotBefore = rest
	}
	return h
}

// With returns h with one more run, and no more attempts spent.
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
