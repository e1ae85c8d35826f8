package retry

import "time"

// MaxHide is the longest that one receive keeps a message hidden. SQS allows 12 hours from the receive, but the consumer cannot
// tell how long ago the receive was. A longer wait is taken in several steps.
const MaxHide = 6 * time.Hour

// Budget is the most receives and time that one message can use on its queue.
type Budget struct {
	Receives int
	Time     time.Duration
}

// WorstCase returns the budget of a message that waits through the longest outage and then fails every attempt. It assumes that
// each receive lasts for at least the queue's visibility timeout, as a receive does after a crash.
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

// ReceivesForWaits returns the most extra receives that one message can spend on long waits. A wait uses one receive for each
// full MaxHide that it lasts. A handler or a producer may ask for any wait, so the waits can fill the queue's whole retention.
// The receive for the remainder of each wait is not counted.
func ReceivesForWaits(retention time.Duration) int { return int(retention / MaxHide) }

// UsableRetention returns the part of a queue's retention that retries may use. The remainder leaves time to write the letter
// and to archive it. The archiver needs that time because a message that SQS moves to the DLQ keeps its age.
func UsableRetention(retention time.Duration) time.Duration { return retention - retention/10 }
