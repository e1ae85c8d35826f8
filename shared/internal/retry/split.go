package retry

// A batch handler may fail a whole call without saying which message is at fault. No message is charged an attempt
// for that. Instead, each message's next call is limited to half the size, until the faulty message fails alone.

// IsShared reports whether the result is the failure of a whole call of several messages.
func (r Result) IsShared() bool { return r.CallSize > 1 }

// MayHaveCulprit reports whether the result is shared, and a single message could have caused it.
func (r Result) MayHaveCulprit() bool { return r.IsShared() && r.Kind.mayBeTheMessage() }

func (k Kind) mayBeTheMessage() bool { return k == InDoubt || k == Other }

// mustSplit reports whether a call is split even if its failure could be held.
func mustSplit(r Result, f Facts) bool { return r.MayHaveCulprit() && (f.OthersSucceed || f.Probe) }

// callLimitAfter returns the CallLimit of a message whose failure is not held. The result is 0, for no
// limit, if the handler blamed this message. It is 1 if the message failed in a call by itself.
func callLimitAfter(r Result, f Facts) int {
	if f.Probe {
		return 1
	}
	return (r.CallSize + 1) / 2
}

// callLimitWhileHeld returns the CallLimit of a message whose failure is held.
func callLimitWhileHeld(h History, r Result, f Facts) int {
	switch {
	case !f.Outage.NothingSucceedsSince.IsZero() && h.Total == 0:
		return 0 // a call of any size would have failed, so the message may rejoin full calls
	case r.CallSize == 1 && r.Kind.mayBeTheMessage():
		return 1
	default:
		return h.CallLimit
	}
}
