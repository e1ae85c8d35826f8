package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Outage is a period in which the handler's dependency is down.
type Outage struct {
	Period
	// Kinds are its errors, each for an equal part of the period.
	Kinds []Act
}

// partialOutage strikes some of the messages, mostly for up to a minute.
func partialOutage(s *Scenario, d dice) {
	from, length := pick(d, 0, 0, d.upTo(2*time.Second)), 10*time.Second+d.upTo(50*time.Second)
	if d.oneIn(12) {
		length = pick(d, 3*time.Minute, 3*time.Minute, 30*time.Minute)
	}
	s.Outage.Period = Period{from, from + length}
	someScripts(pick(d, 3, 8), func(s *Script) { s.InOutage = true })(s, d)
}

func (o Outage) kindNow() Act {
	if len(o.Kinds) == 0 {
		return Down
	}
	return o.Kinds[time.Duration(len(o.Kinds))*(elapsed()-o.From)/(o.To-o.From)]
}

func (r *Run) metOutage() bool {
	return r.Act == NotServed || r.Act == InDoubt || r.Act == Down || r.Act == Unavailable
}

// The numbers of the rule for outages.
const (
	// Nothing succeeds once so many messages have first failed within the window, since the last success.
	failuresOfAnyKind, failuresOfDependency = 10, 3
	failureWindow                           = 5 * time.Minute
	// On an ordered consumer, orderedLimit is how long an error in doubt is held. It is also when one
	// key is tested, for up to maxTestLetters.
	orderedLimit   = 2 * time.Minute
	maxTestLetters = 10
	// newsTime is how long another process may take to learn what an invocation has recorded.
	newsTime = time.Second
)

// holdsKeys reports whether the shorter limits of an ordered consumer apply.
func (h *History) holdsKeys() bool { return h.Source.Ordered && !h.has(strictOrder) }

// mustBeHeld reports whether the rule for outages forbids charging a run as an attempt. It goes by the
// runs and not by the ledger, so an engine that never notices an outage fails the check.
func (h *History) mustBeHeld(l *Trace, r *Run) bool {
	if !r.metOutage() || r.Unrecorded {
		return false
	}
	since := l.Runs[0].Began
	if l.Kills > 0 {
		since = l.SentAt // its first failure may have come before any run
	}
	if h.holdsKeys() {
		since = min(since, h.Outage.From)
	}
	age, brake := r.delivery.ended-since, h.Policy.Brake
	switch {
	case r.Act == Unavailable && age < h.Policy.MaxOutage,
		r.Act == NotServed && age < brake,
		r.Act == InDoubt && (age < min(orderedLimit, brake) || (!h.holdsKeys() && age < brake/4)):
		return true
	}
	return age < brake && h.nothingSucceeds(r) && !h.mayBeTested(r)
}

// mayBeTested reports whether a run may be of the one key that is let through, in case every key's
// first message is bad.
func (h *History) mayBeTested(r *Run) bool {
	return h.holdsKeys() && !h.has(discarding) && !h.has(routed) && r.Act == Down && r.delivery.ended-h.Outage.From >= orderedLimit
}

// nothingSucceeds reports whether the consumer must have known so when r began. It need not, once a
// fault may have kept something out of the ledger.
func (h *History) nothingSucceeds(r *Run) bool {
	if slices.ContainsFunc(h.events, func(e event) bool { return e.blinds && e.at <= r.delivery.ended }) {
		return false
	}
	lastSuccess := time.Duration(-1)
	for _, l := range h.Traces {
		for _, other := range l.Runs {
			if other.Act == Succeed && other.Began <= r.delivery.ended {
				lastSuccess = max(lastSuccess, other.Ended)
			}
		}
	}
	failed, ofDependency := map[string]bool{}, map[string]bool{}
	for _, l := range h.Traces {
		i := slices.IndexFunc(l.Runs, func(r *Run) bool { return r.Act != "" })
		if i < 0 {
			continue
		}
		first, subject := l.Runs[i], l.Name
		if h.Source.Ordered {
			subject = cmp.Or(l.Message.Key, l.Name)
		}
		known := first.Survived && first.delivery.answered && first.delivery.ended+newsTime <= r.delivery.began
		if first.metOutage() && !first.Shared && known && first.Began >= lastSuccess && first.Ended < h.Outage.From+failureWindow {
			if failed[subject] = true; first.Act == NotServed || first.Act == InDoubt {
				ofDependency[subject] = true
			}
		}
	}
	return len(failed) >= failuresOfAnyKind || len(ofDependency) >= failuresOfDependency
}

// checkTestedKey limits the letters that the test of a key makes. checkFair covers all others.
func checkTestedKey(h *History, fail report) {
	var tested []*Trace
	for _, l := range h.Traces {
		runs, letters := l.original()
		if len(runs) == 0 || len(letters) == 0 {
			continue
		}
		if last := runs[len(runs)-1]; h.mayBeTested(last) && last.delivery.ended < h.Policy.Brake && letters[0].Attempts >= h.Attempts && h.nothingSucceeds(last) {
			tested = append(tested, l)
		}
	}
	if len(tested) > maxTestLetters {
		fail(fmt.Sprintf("an outage in which nothing succeeded made %d letters", len(tested)), tested...)
	}
}
