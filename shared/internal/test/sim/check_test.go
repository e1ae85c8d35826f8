package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/test/asitem"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Violation is a broken guarantee, with the messages concerned.
type Violation struct {
	Guarantee, Text string
	Traces          []*Trace
}

type report func(text string, about ...*Trace)

// checkers cover each guarantee but Recovers, which package storm checks, as well as delays, times to
// live, Once, rate, hooks, the change log and strict_order.
var checkers = []struct {
	guarantee string
	check     func(*History, report)
}{
	{"Accounted", checkAccounted},
	{"Isolated", checkIsolated},
	{"Ordered", checkOrdered},
	{"Fair", checkFair},
	{"Fair", checkTestedKey},
	{"Faithful", checkFaithful},
	{"Drains", checkDrains},
	{"Drains", checkDeadlines},
	{"Timely", checkTimely},
	{"Once", checkOnce},
	{"Once", checkOnceStep},
	{"Once", checkDiagnosis},
	{"Rate", checkRate},
	{"Logged", checkChangeLog},
	{"Hook", checkHook},
	{"Strict", checkStrict},
	{"Strict", checkOtherKeys},
}

// Violations returns each way in which a history broke a guarantee.
func (h *History) Violations() (violations []Violation) {
	for _, c := range checkers {
		c.check(h, func(text string, about ...*Trace) {
			violations = append(violations, Violation{c.guarantee, text, about})
		})
	}
	return violations
}

func (r *Run) handled() bool { return r.Act == Succeed || r.Act == Duplicate }

// original returns the runs and the letters that are not of replays.
func (l *Trace) original() ([]*Run, []letter.Letter) {
	return slices.DeleteFunc(slices.Clone(l.Runs), func(r *Run) bool { return r.Replay > 0 }),
		slices.DeleteFunc(slices.Clone(l.Letters), func(l letter.Letter) bool { return l.Replay > 0 })
}

func (l *Trace) hasLetter(reason letter.Reason) bool {
	return slices.ContainsFunc(l.Letters, func(l letter.Letter) bool { return l.Reason == reason })
}

// finished returns when the message was first handled, dead-lettered or discarded.
func (l *Trace) finished() (at time.Duration, ok bool) {
	ends := slices.Concat(l.Discards, l.Dead)
	runs, _ := l.original()
	for _, r := range runs {
		if r.handled() {
			ends = append(ends, r.Ended)
		}
	}
	if len(ends) == 0 {
		return 0, false
	}
	return slices.Min(ends), true
}

// Duplicates counts how many times the message was handled or archived after the first.
func (l *Trace) Duplicates() int {
	runs, letters := l.original()
	return max(len(slices.DeleteFunc(runs, func(r *Run) bool { return !r.handled() }))+len(letters)-1, 0)
}

// WronglyBlamed reports whether the message was dead-lettered as crashed, though only injected faults
// ended its runs.
func (h *History) WronglyBlamed(l *Trace) bool {
	_, letters := l.original()
	return !l.Poison() && l.Kills > 0 && slices.ContainsFunc(letters, func(l letter.Letter) bool { return l.Reason == letter.Crashed })
}

func checkAccounted(h *History, fail report) {
	for _, l := range h.Traces {
		if runs, letters := l.original(); len(letters)+len(l.Discards) == 0 && !slices.ContainsFunc(runs, (*Run).handled) {
			fail("it was neither handled, archived nor discarded", l)
		}
		if len(l.Discards) > 0 && h.Policy.OnExhausted != retry.OnExhaustedDiscard {
			fail("it was discarded, which the stage does not ask for", l)
		}
		for _, letter := range l.Letters {
			told := func(m message.Message) bool {
				return m.ID == fmt.Sprint(consumerName, ".", letter.ID, ".", letter.Replay)
			}
			if h.has(routed) && !slices.ContainsFunc(h.Notices, told) {
				fail("its letter did not reach the dead-letter handler", l)
			}
		}
	}
	for _, s := range h.Statuses {
		l := h.trace(s.Name)
		if s.Status == ledger.StatusResolved && !slices.ContainsFunc(l.Runs, func(r *Run) bool { return r.Message.ID == s.ID && r.Replay > 0 && r.handled() }) {
			fail("its letter shows as resolved, and no replay was handled", l)
		}
	}
}

func checkIsolated(h *History, fail report) {
	troubled := map[string]bool{}
	for _, l := range h.Traces {
		runs, letters := l.original()
		// Fair limits the attempts that its own runs may spend, in an outage or with a slow ledger under Once.
		ownFailures := slices.ContainsFunc(runs, func(r *Run) bool { return r.metOutage() || r.Unrecorded })
		for _, dead := range letters {
			excused := map[letter.Reason]bool{
				letter.Expired:   dead.FailedAt.Sub(epoch) >= h.expiry(l.Script),
				letter.Redriven:  h.has(brokenDeploy),
				letter.Exhausted: ownFailures || h.expiredWhileHeld(l, dead),
				letter.Timeout:   ownFailures,
				letter.Unknown:   h.outcomeInDoubt(l),
				letter.Crashed:   l.Kills > 0,
				letter.Rejected:  h.collides(l, dead),
			}
			if !l.Poison() && !excused[dead.Reason] && (dead.MessageLost == "" || !l.Lost) {
				fail("it would succeed alone, and was dead-lettered as "+string(dead.Reason), l)
			}
		}
		if !l.Poison() && len(l.Discards) > 0 && l.Kills == 0 && !ownFailures {
			fail("it would succeed alone, and was discarded", l)
		}

		// A duplicate waits for the run of its key, and a call that meets an outage is held whole.
		hadAPart := func(r *Run) bool {
			duplicates, _ := h.runsOf(l)
			overlaps := func(other *Run) bool {
				return other.Name != r.Name && other.Began < r.Ended && r.Began < other.Ended+newsTime
			}
			return (r.Act == "" && h.has(onceWhole) && slices.ContainsFunc(duplicates, overlaps)) || (r.Shared && h.Outage.has(r.Began))
		}
		collided := slices.ContainsFunc(runs, func(r *Run) bool { return r.Act == Reject })
		key, healthy := l.Message.Key, l.Act == Succeed && !collided && l.Kills == 0 && !ownFailures && !h.wasPaused(l) && !slices.ContainsFunc(runs, hadAPart)
		at, _ := l.finished()
		switch waited := at - max(l.SentAt, l.NotBefore); {
		case !healthy || troubled[key]:
		case h.has(slowRetries) && !h.has(brokenDeploy) && waited >= longBackoff:
			fail("it waited out another's backoff", l)
		case h.isSmooth() && waited > promptly+h.timeForTurns():
			fail("it was slowed by trouble that it had no part in", l)
		}
		troubled[key] = troubled[key] || (h.Source.Ordered && key != "" && (!healthy || l.NotBefore > 0 || (h.has(strictOrder) && len(l.Letters) > 0)))
	}
}

// expiredWhileHeld reports whether a letter may be exhausted with attempts left: its message had run,
// and was held until it expired.
func (h *History) expiredWhileHeld(l *Trace, dead letter.Letter) bool {
	held := slices.ContainsFunc(l.Runs, (*Run).metOutage) || (len(l.Runs) > 0 && h.mayHoldBadMessages())
	if n := len(dead.History); n > 0 && dead.History[n-1].Outcome == letter.OutcomeUnavailable {
		held = true // as when Once could not claim its key
	}
	return held && dead.FailedAt.Sub(epoch) >= h.expiry(l.Script)
}

func checkOrdered(h *History, fail report) {
	if !h.Source.Ordered {
		return
	}
	for i, l := range h.Traces {
		runs, _ := l.original()
		for _, earlier := range h.Traces[:i] {
			if l.Message.Key == "" || earlier.Message.Key != l.Message.Key {
				continue
			}
			finished, ok := earlier.finished()
			if len(runs) > 0 && (!ok || runs[0].Began < finished) {
				fail("the second ran before the first was finished", earlier, l)
			}
			others, _ := earlier.original()
			for _, r := range runs {
				if slices.ContainsFunc(others, func(o *Run) bool { return o.Began < r.Ended && r.Began < o.Ended }) {
					fail("they ran at the same time", earlier, l)
				}
			}
		}
	}
}

func checkFair(h *History, fail report) {
	for _, l := range h.Traces {
		runs, letters := l.original()
		// spent is the most attempts that can honestly have been charged by a time.
		spent := func(by time.Duration) int {
			n := l.Kills
			for _, r := range runs {
				if r.Began < by && !r.Shared && !slices.Contains([]Act{"", Succeed, Duplicate, Garble}, r.Act) && !h.mustBeHeld(l, r) {
					n++
				}
			}
			return n
		}
		for _, r := range runs {
			if r.Attempt-1 > spent(r.Began) {
				fail(fmt.Sprintf("it ran as attempt %d after %d failures", r.Attempt, spent(r.Began)), l)
			}
		}
		if len(l.Discards) > 0 && spent(l.Discards[0]+1) < h.Policy.Attempts && h.expiry(l.Script) > l.Discards[0] {
			fail("it was discarded with attempts left", l)
		}
		for _, dead := range letters {
			if dead.Attempts > spent(dead.FailedAt.Sub(epoch)+1) {
				fail(fmt.Sprintf("its letter charges it %d attempts, more than it failed", dead.Attempts), l)
			}
			ranOut := slices.Contains([]letter.Reason{letter.Exhausted, letter.Timeout, letter.Crashed}, dead.Reason)
			if ranOut && dead.Attempts < h.Policy.Attempts && dead.MessageLost == "" && !h.expiredWhileHeld(l, dead) {
				fail(fmt.Sprintf("it was given %d of its %d attempts", dead.Attempts, h.Policy.Attempts), l)
			}
		}
	}
}

func checkFaithful(h *History, fail report) {
	for _, l := range h.Traces {
		var copies []message.Message
		for _, r := range l.Runs {
			copies = append(copies, r.Message)
		}
		for _, letter := range l.Letters {
			if letter.MessageLost == "" || !l.Lost {
				copies = append(copies, letter.Message)
			}
		}
		for _, m := range copies {
			if m.Body != copies[0].Body || asitem.Body(m.Body) != l.Message.Body || m.Key != l.Message.Key || !slices.Equal(m.Attributes, l.Message.Attributes) {
				fail(fmt.Sprintf("a copy has the key %q, the attributes %v and the body %.80q", m.Key, m.Attributes, m.Body), l)
			}
			if o, first := m.Origin, copies[0].Origin; o.Source != first.Source || o.ARN != first.ARN || o.Kafka != first.Kafka || o.Stream != first.Stream {
				fail(fmt.Sprintf("its origin changed from %+v to %+v", first, o), l)
			}
			if rabbitmq.SharedID(m.ID) != l.ID && !h.has(anonymous) {
				fail("its ID changed from "+l.ID+" to "+m.ID, l)
			}
		}
	}
	for _, m := range h.Notices {
		isRequest := h.has(strictOrder) && strings.Contains(m.ID, ".release-")
		isLost := m.Body == "" && h.seen[lostSpill]
		if l := h.trace(nameIn(m.Body)); (l == nil || asitem.Body(m.Body) != l.Message.Body) && !isRequest && !isLost {
			fail(fmt.Sprintf("the dead-letter handler got a body that nobody sent: %.80q", m.Body))
		}
	}
}

// undisturbed reports whether no fault was injected and no invocation failed.
func (h *History) undisturbed() bool {
	return h.Injected == 0 && !slices.ContainsFunc(h.Traces, func(l *Trace) bool {
		return l.Act == CrashSandbox || (h.has(unsupervised) && (l.Act == Crash || l.Act == Hang))
	})
}

func checkDrains(h *History, fail report) {
	if len(h.Pending) > 0 {
		pending := fmt.Sprint(h.Pending)
		named := slices.DeleteFunc(slices.Clone(h.Traces), func(l *Trace) bool { return l.ID == "" || !strings.Contains(pending, l.ID) })
		fail("the faults ended, and there are still "+pending, named...)
	}
	calm := h.undisturbed()
	for _, l := range h.Traces {
		// Under Once, a neighbour's crash can come between a success and its record.
		unrecorded := 0
		if runs, _ := l.original(); h.has(onceWhole) && slices.ContainsFunc(runs, func(r *Run) bool { return r.handled() && !r.Survived }) {
			unrecorded = 1
		}
		if calm && l.Duplicates() > unrecorded {
			fail("nothing went wrong, and it was finished twice", l)
		}
	}
	for _, s := range h.Statuses {
		l := h.trace(s.Name)
		dismissed := s.Status == ledger.StatusDiscarded && len(l.Dismissed) > 0
		cannotRun := l.Act == Garble || (len(l.Letters) > 0 && l.Letters[len(l.Letters)-1].MessageLost != "")
		if s.Status != ledger.StatusResolved && !dismissed && (!cannotRun || s.Status != ledger.StatusOpen) {
			fail("after the last replay its letter is "+string(s.Status), l)
		}
	}
}

func checkTimely(h *History, fail report) {
	for _, l := range h.Traces {
		runs, _ := l.original()
		expiry := h.expiry(l.Script)
		if h.TTL > 0 && h.has("rabbitmq") {
			expiry = never // with no timestamp, its time to live starts again at each delivery from the broker
		}
		for _, r := range runs {
			if r.Began < l.NotBefore {
				fail("it ran before it was due", l)
			}
			waited := func(failed *Run) bool {
				return failed.Attempt == r.Attempt-1 && failed.Ended+h.Policy.Backoff.Wait(failed.Attempt, 0) <= r.Began
			}
			if l.Act == Fail && l.Kills == 0 && r.Attempt > 1 && !slices.ContainsFunc(runs, waited) {
				fail(fmt.Sprintf("attempt %d came before its backoff had ended", r.Attempt), l)
			}
			// The time is read before the start is recorded, which is a call or two.
			if r.Began > expiry+handlerTimeout {
				fail("it ran after it had expired", l)
			}
		}
	}
}

func checkHook(h *History, fail report) {
	for _, d := range h.invocations {
		var about []*Trace
		if len(d.subjects) > 0 && h.owners[d.subjects[0]] != nil {
			about = append(about, h.owners[d.subjects[0]])
		}
		if n := d.hooks.Load(); n > 1 || (n == 0 && d.answered && h.has(hook)) {
			fail(fmt.Sprintf("the hook ran %d times in the invocation at %s", n, d.began), about...)
		}
		if d.lateLetter.Load() {
			fail(fmt.Sprintf("the hook ran before the letters were sent, in the invocation at %s", d.began), about...)
		}
	}
}
