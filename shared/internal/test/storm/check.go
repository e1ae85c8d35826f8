package storm

import (
	"errors"
	"fmt"
	"time"
)

// Result is what was seen of a run. Its Messages and Keys are already divided by the scale.
type Result struct {
	Scenario
	Ordered bool
	// Traces are in the order of sending.
	Traces                   []Trace
	Runs, Successes, Letters int
	// Starts has the time at which each call of either kind of handler began, in order of their ends.
	Starts []time.Duration
	// Calls are a batch handler's.
	Calls []Call
	// Pending describes whatever was left at the end.
	Pending []string
	// Holding reports whether the last row of the brake would show held messages at a time.
	Holding func(at time.Duration) bool
	// Throttled counts the reads and writes that DynamoDB refused.
	Throttled int
	// PeakInFlight is the highest of any queue.
	PeakInFlight, InFlightCap int
	Bill                      Bill
}

// Trace has the times at which a message was sent, first ran, and was first handled or
// dead-lettered. The last two are zero if that never happened.
type Trace struct {
	Sent, Began, Finished time.Duration
	IsLetter              bool
}

// End returns when the last message was finished.
func (r *Result) End() (end time.Duration) {
	for _, t := range r.Traces {
		end = max(end, t.Finished)
	}
	return end
}

// Check returns an error if the run broke Accounted, Ordered or Drains.
func (r *Result) Check() error {
	for n, t := range r.Traces {
		if t.Finished == 0 {
			return fmt.Errorf("not Accounted: message %d was neither handled nor archived, and there are still %v", n, r.Pending)
		}
		if r.Ordered && n >= r.Keys && t.Began < r.Traces[n-r.Keys].Finished {
			return fmt.Errorf("not Ordered: message %d ran at %s, before message %d was finished", n, t.Began, n-r.Keys)
		}
	}
	if len(r.Pending) > 0 {
		return fmt.Errorf("not drained: there are still %v", r.Pending)
	}
	return nil
}

// CatchUp returns how long a consumer at three quarters of its capacity may take to catch up
// after an outage. The spare quarter clears the backlog in three times the outage's length, and
// the rest allows for backoffs and for the mappings to scale.
func CatchUp(outage time.Duration) time.Duration { return 3*outage + 30*time.Second }

// CheckRecovers returns an error if a message was late once CatchUp had passed. A message is late
// when it has waited twice as long as any did before the fault.
func (r *Result) CheckRecovers() error {
	deadline := r.FaultAt + r.Outage + CatchUp(r.Outage)
	var calm time.Duration
	for _, t := range r.Traces {
		if t.Finished > 0 && t.Finished < r.FaultAt {
			calm = max(calm, t.Finished-t.Sent)
		}
	}
	if calm == 0 || r.Sending < deadline+2*calm {
		return fmt.Errorf("the traffic must start before the fault and go on past %s", deadline+2*calm)
	}
	for n, t := range r.Traces {
		if t.Finished == 0 || t.Finished > max(t.Sent+2*calm, deadline) {
			return fmt.Errorf("%w by %s: message %d was sent at %s and finished at %s, and the calm lag was %s", ErrBehind, deadline, n, t.Sent, t.Finished, calm)
		}
	}
	return nil
}

// ErrBehind is the error of a run that broke Recovers.
var ErrBehind = errors.New("the consumer had not caught up")
