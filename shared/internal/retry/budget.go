package retry

import "time"

// MaxHide is the longest that one receive keeps a message hidden. SQS allows
// 12 hours from the receive, and the consumer cannot tell how long ago that
// was, so a longer wait is taken in several steps.
const MaxHide = 6 * time.Hour

// Budget is the most receives and time that one message can use on its queue.
type Budget struct {
	Receives int
	Time     time.Duration
}

// WorstCase returns the budget of a message that meets the longest outage,
// then fails every attempt, on a queue with the given visibility timeout.
// Any receive may last the visibility timeout, as it does after a crash.
func (p Policy) WorstCase(visibility time.Duration) Budget {
	var b Budget
	receive := func(wait time.Duration) {
		b.Receives += max(1, int((wait+MaxHide-1)/MaxHide))
		b.Time += max(wait, visibility)
	}
	for lasted := time.Duration(0); lasted < p.MaxOutage; {
		wait := OutageBackoff(lasted, 0)
		receive(wait)
		lasted += wait
	}
	for n := 1; n < p.Attempts; n++ {
		receive(p.Backoff.Wait(n, 1))
	}
	// Add three receives: one for the last attempt, one lost to another message's crash, and one to find
	// that the last attempt crashed.
	for range 3 {
		receive(0)
	}
	return b
}

// ReceivesForWaits returns how many receives all the waits of one message can add to its budget, on a queue with
// the given retention. A handler or a producer may ask for any wait, so only retention bounds them. A long wait is
// taken in steps of MaxHide. Only full steps are counted, not the shorter last step of each wait.
func ReceivesForWaits(retention time.Duration) int { return int(retention / MaxHide) }

// UsableRetention returns the part of a queue's retention that retries may use. The
// rest is left for the dead-letter write, and for the archiver, since a
// redriven message keeps its age in the DLQ.
func UsableRetention(retention time.Duration) time.Duration { return retention - retention/10 }
