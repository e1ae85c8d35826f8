package retry

// A batch handler may fail a whole call without saying which message is at fault. No message is charged an attempt
// for that. Instead, each message's next call is limited to half the size, until the faulty message fails alone.

// IsShared reports whether the result is the failure of a whole call of several messages.
func (r Result) IsShared() bool { return r.CallSize > 1 }

// MayHaveCulprit reports whether a whole batch call failed in a way that a single message could have caused.
func (r Result) MayHaveCulprit() bool { return r.IsShared() && r.Kind.mayBeTheMessage() }

func (k Kind) mayBeTheMessage() bool { return k == InDoubt || k == Other }

// mustSplit reports whether to split a failed call, even if the failure would otherwise be held as an outage.
func mustSplit(r Result, f Facts) bool { return r.MayHaveCulprit() && (f.OthersSucceed || f.Probe) }

// callLimitAfter returns the CallLimit of a message that failed and is not held. It is normally half of the failed call's size.
// It is 0, for no limit, if the handler reported this message's failure with Message.Fail. It is 1 if the message failed in a
// call by itself.
func callLimitAfter(r Result, f Facts) int {
	if f.Probe {
		return 1
	}
	return (r.CallSize + 1) / 2
}

// callLimitWhileHeld returns the CallLimit of a message that failed and is held.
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
