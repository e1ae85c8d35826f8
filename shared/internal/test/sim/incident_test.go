package sim

import (
	"fmt"
	"slices"
	"time"
)

// Incident is trouble that strikes many messages of a steady flow, which is what the brake is for.
type Incident struct {
	// Act is Down for a total outage, Unreachable for a partial one, and Fail for a flood of
	// poison. It is empty if the scenario has no incident.
	Act Act
	Period
}

const (
	// incidentEvery is how many seeds have one incident between them. It shares no factor
	// with the number of sources, so each source has its turn.
	incidentEvery = 7
	// An outage is detected once so many messages, of different keys, have failed their first run.
	failuresForTotal, failuresForPartial = 10, 3
	// maxOutageLetters is how many messages may use up their attempts before that.
	maxOutageLetters = 10
	// invocationTime is the longest that an invocation takes in an incident, with no injected fault.
	invocationTime = time.Second
	// promptly is how soon a healthy message is then handled.
	promptly = 5 * time.Second
)

// incidentScenario returns steady traffic and an incident, under the default retry policy.
// One in three has injected faults as well.
func (d dice) incidentScenario(s Scenario) Scenario {
	s.StageFile = fmt.Sprintf("consumers:\n  %s:\n    handler: ./sim\n    timeout: %s\n    batch_size: %d\n    %s\n",
		consumerName, handlerTimeout, pick(d, 4, 10), s.Source.Settings)
	if d.oneIn(3) {
		s.Faults = d.faults()
		s.Faults.BrokenDeploy = Period{}
	}
	gap, from := pick(d, 100*time.Millisecond, 400*time.Millisecond, time.Second), d.upTo(2*time.Second)
	s.Incident = Incident{pick(d, Down, Unreachable, Fail), Period{from, from + 20*time.Second + d.upTo(time.Minute)}}
	const messages, flood, keys = 40, 20, 30
	for i := range messages {
		script := &Script{Name: fmt.Sprintf("msg-%02d", i), SentAt: gap * time.Duration(i), Act: Succeed}
		switch act := s.Incident.Act; {
		case act == Fail && i < flood:
			script.Act, script.Times, script.SentAt = Fail, always, 0
		case act == Down || (act == Unreachable && d.IntN(10) < 3):
			script.Act, script.From, script.Until = act, s.Incident.From, s.Incident.To
		}
		script.Message = d.contents(script, traits{source: s.Source}, keys)
		s.Scripts = append(s.Scripts, script)
	}
	return s
}

func (r *Run) metOutage() bool { return r.Act == Down || r.Act == Unreachable }

// detectedOutage returns the period in which a run that meets the outage must spend no attempt.
// It goes by the runs and not by the brake's row, so a brake that is never set fails the check.
// It is empty if faults were injected, because those can hide the row or the failures.
func (h *History) detectedOutage() Period {
	enough := map[Act]int{Down: failuresForTotal, Unreachable: failuresForPartial}[h.Incident.Act]
	if enough == 0 || h.Injected > 0 {
		return Period{}
	}
	var failures []time.Duration
	counted := map[string]bool{}
	for _, l := range h.Traces {
		subject := l.Name
		if h.Source.Ordered && l.Message.Key != "" {
			subject = l.Message.Key
		}
		// A failure just after the start may share its batch with a success.
		if len(l.Runs) > 0 && l.Runs[0].metOutage() && l.Runs[0].Began >= h.Incident.From+invocationTime && !counted[subject] {
			failures, counted[subject] = append(failures, l.Runs[0].Ended), true
		}
	}
	if slices.Sort(failures); len(failures) < enough {
		return Period{}
	}
	return Period{failures[enough-1] + invocationTime, h.Incident.To - invocationTime}
}

// checkOutageLetters is the part of Fair that limits what is lost before an outage is detected.
func checkOutageLetters(h *History, fail report) {
	dead := slices.DeleteFunc(slices.Clone(h.Traces), func(l *Trace) bool { return l.Poison() || len(l.Letters) == 0 })
	if h.Incident.Act != "" && h.Injected == 0 && len(dead) > maxOutageLetters {
		fail(fmt.Sprintf("an outage made %d letters", len(dead)), dead...)
	}
}
