package storm

import (
	"errors"
	"fmt"
	"time"
)

// Result holds the measurements of a run. Its Messages and Keys are already divided by Scale.
type Result struct {
	Scenario
	Ordered bool
	// Traces are in the order of sending.
	Traces                   []Trace
	Runs, Successes, Letters int
	// Starts has the start time of each call to the handler or batch handler. It is sorted by when the calls ended.
	Starts []time.Duration
	// Calls lists the calls to the batch handler, if there is one.
	Calls []Call
	// Pending describes whatever was left at the end.
	Pending []string
	// Holding reports whether the brake's ledger row, as it was at the end of the run, would
	// show held messages at the given time.
	Holding func(at time.Duration) bool
	// Throttled counts the reads and writes that DynamoDB refused.
	Throttled int
	// PeakInFlight is the most messages that any one queue had in flight. InFlightCap is the limit on that number.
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

// Check returns an error if the run broke the Accounted, Ordered or Drains guarantee.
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

// CatchUp returns how long a consumer may take to catch up after an outage, if its traffic
// uses three quarters of its capacity. The spare quarter clears the backlog in three times the
// outage's length. The extra 30 seconds allow for backoffs and for the mappings to scale up.
func CatchUp(outage time.Duration) time.Duration { return 3*outage + 30*time.Second }

// CheckRecovers returns an error if any message finished late after the CatchUp time had passed.
// A message is late if it took more than twice as long as the slowest message before the fault.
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

// ErrBehind means that a run broke the Recovers guarantee.
var ErrBehind = errors.New("the consumer had not caught up")
