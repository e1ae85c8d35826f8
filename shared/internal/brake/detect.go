package brake

import (
	"maps"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// failuresForAll first runs must fail, with no success, to hold every failing message.
	failuresForAll = 10
	// failuresForCause must fail with one cause that points at a dependency, to hold that cause.
	failuresForCause = 3
	// window is how long a failure counts.
	window = 5 * time.Minute
	// afterRelease is how long failures are ignored after a release. They come from
	// batches that were received before the one that succeeded.
	afterRelease = time.Second
	// maxCauses bounds the row's size.
	maxCauses = 20
)

// Evidence is what some runs of one invocation showed.
type Evidence struct {
	// Succeeded is set if any run succeeded. Recovered has the cause ids with which
	// the messages that succeeded had last failed.
	Succeeded bool
	Recovered []string
	Failures  []Failure
	// Waiting is set if the batch has a message that the brake could hold.
	Waiting bool
}

// Failure is a run that returned an error or timed out.
type Failure struct {
	// Subject is the message's ordering key or, if it has none, its ID.
	Subject string
	Cause   string
	// First is set for a message's first run. No other can set the brake.
	First bool
	// Declared is set for Unavailable, and Unreachable for an error whose type says that
	// a dependency could not be reached or was throttling.
	Declared, Unreachable bool
}

// detector changes a row by the evidence of an invocation.
type detector struct {
	Evidence
	policy retry.Policy
	// started is when the invocation began, and lastSuccess is this process's latest.
	started, lastSuccess, now time.Time
}

// apply reports whether it made a change that is worth a write.
func (d detector) apply(row *ledger.Brake) (changed bool) {
	if d.lastSuccess.After(row.LastSuccess) {
		row.LastSuccess = d.lastSuccess
	}
	changed = d.release(row)
	for key, o := range row.Outages {
		maps.DeleteFunc(o.Failures, func(_ string, at time.Time) bool {
			return d.now.Sub(at) > window || (key == ledger.AllCauses && row.LastSuccess.After(at))
		})
		if !o.IsSet(d.now) && len(o.Failures) == 0 {
			delete(row.Outages, key)
		}
	}
	noSuccess := !d.Succeeded && !row.LastSuccess.After(d.started) && d.started.Sub(row.ReleasedAt) >= afterRelease
	for _, f := range d.Failures {
		if noSuccess && !f.Declared {
			changed = d.count(row, ledger.AllCauses, f, failuresForAll) || changed
		}
		if f.Declared || f.Unreachable {
			changed = d.count(row, letter.CauseID(f.Cause), f, failuresForCause) || changed
		}
	}
	return changed
}

// release ends the outages that a success has disproved.
func (d detector) release(row *ledger.Brake) (changed bool) {
	if o := row.Outages[ledger.AllCauses]; !o.Since.IsZero() && row.LastSuccess.After(o.Since) {
		delete(row.Outages, ledger.AllCauses)
		row.ReleasedAt, changed = d.now, true
	}
	for _, causeID := range d.Recovered {
		if _, found := row.Outages[causeID]; found {
			delete(row.Outages, causeID)
			changed = true
		}
	}
	return changed
}

// count adds a failure to an outage, and sets the brake once there are enough.
func (d detector) count(row *ledger.Brake, key string, f Failure, enough int) (changed bool) {
	o, found := row.Outages[key]
	subject := ledger.HashKey(f.Subject)[:8]
	_, counted := o.Failures[subject]
	switch {
	case o.IsSet(d.now) && !o.IsOn(d.now) && d.now.Sub(o.ProbedAt) > window:
		o.ProbedAt = d.now // a brake that has run out stays off while the failures go on
	case o.IsSet(d.now) || !f.First || counted || (!found && key != ledger.AllCauses && len(row.Outages) >= maxCauses):
		return false
	case len(o.Failures)+1 < enough:
		if o.Failures == nil {
			o.Failures = map[string]time.Time{}
		}
		o.Failures[subject] = d.started
	default:
		limit := d.policy.Brake
		if f.Declared {
			limit = d.policy.MaxOutage
		}
		o = ledger.Outage{Cause: f.Cause, CauseID: letter.CauseID(f.Cause), Declared: f.Declared, Since: d.started, Until: d.started.Add(limit), ProbedAt: d.now}
	}
	row.Outages[key] = o
	return true
}
