package retry

import "time"

// Kind says how strongly a failure suggests an outage. It is empty for a failure that no outage explains, such as a panic.
type Kind string

// The kinds of failure. Package errkind classifies an error as NotServed, InDoubt or Other.
const (
	Declared  Kind = "declared"   // the handler returned Unavailable
	NotServed Kind = "not_served" // a dependency did not take the request
	InDoubt   Kind = "in_doubt"   // a dependency failed, or its answer was lost
	Other     Kind = "other"      // any other error or timeout
)

// Outage holds the evidence, from the consumer's other messages, that a failure is part of an outage. The zero value means that
// nothing is known.
type Outage struct {
	// Ordered is set if other messages may wait behind this one, and dead-lettering it would let them run.
	Ordered bool
	// CauseSince is when this cause's current series of failures began. A recovery ends a series.
	CauseSince time.Time
	// NothingSucceedsSince is when every message began to fail. It is zero if some messages succeed.
	NothingSucceedsSince time.Time
	// Resumed is set if an operator has told the consumer to stop holding messages for this failure.
	Resumed bool
}

// orderedDoubt is how long an ordered message is held for an InDoubt failure. It is short, because the key's other messages
// must wait too.
const orderedDoubt = 2 * time.Minute

// HeldUntil returns the time until which a message is held. A held message spends no attempts. The kind argument is the Kind of
// the last failure in h. If the message is not held, the result is zero or in the past.
func (p Policy) HeldUntil(h History, kind Kind, o Outage) time.Time {
	// The queue's receive limit only allows for MaxOutage of waiting, so stop holding after that.
	if kind == "" || o.Resumed || (kind != Declared && h.OutageWaits >= p.MaxOutage) {
		return time.Time{}
	}
	firstFailure := h.Runs[0].StartedAt
	since, limit := firstFailure, time.Duration(0)
	switch kind {
	case Declared:
		since, limit = h.OutageSince, p.MaxOutage
	case NotServed:
		limit = p.Brake
	case InDoubt:
		if limit = min(orderedDoubt, p.Brake); !o.Ordered {
			limit = max(limit, p.Brake/4)
		}
	}
	// Count from when the cause began. Otherwise each message of a key would be held for the full limit in turn.
	if o.Ordered && !o.CauseSince.IsZero() {
		since = earlier(since, o.CauseSince)
	}
	if o.NothingSucceedsSince.IsZero() || kind == Declared {
		return since.Add(limit)
	}
	return Later(since.Add(limit), earlier(firstFailure, o.NothingSucceedsSince).Add(p.Brake))
}

// For the first shortOutage of an outage, a held message is retried about every shortOutageWait, so that it runs soon after the
// recovery. This uses the same number of receives as OutageBackoff would over that period.
const (
	shortOutage     = 80 * time.Second
	shortOutageWait = 10 * time.Second
)

// hold returns h with its next wait in an outage. The waits are about 2, 4 and 8 seconds, and then 10 seconds each. After
// shortOutage, each wait is half of the time waited so far. If limit is in the future, the wait ends no later than limit.
func hold(h History, limit time.Time, f Facts) History {
	waited := h.OutageWaits
	if !h.OutageSince.IsZero() {
		waited = max(waited, f.Now.Sub(h.OutageSince))
	}
	wait := OutageBackoff(waited, f.Random)
	if waited < shortOutage {
		// The jitter spreads out messages that failed together, so that they come back gradually.
		wait = min(waited+2*time.Second, shortOutageWait-time.Second) + time.Duration(f.Random*2*float64(time.Second))
		// But a batch handler's messages should come back together, so that its calls are full.
		if wait = wait.Round(time.Second); f.InBatches && wait >= shortOutageWait-time.Second {
			wait = f.Now.Add(shortOutageWait + 3*time.Second).Truncate(shortOutageWait).Sub(f.Now)
		}
	}
	h.OutageWaits += wait
	if h.NotBefore = f.Now.UTC().Add(wait); limit.After(f.Now) {
		h.NotBefore = earlier(h.NotBefore, limit)
	}
	return h
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
