package sim

import (
	"slices"
	"strings"
)

// knownFaults are the engine's faults that are not fixed yet. A violation is put down to one if it has
// one of the texts, in a history that the fault applies to.
var knownFaults = []struct {
	name    string
	texts   []string
	applies func(*History) bool
}{
	{
		"the brake charges runs that the rule for outages holds",
		[]string{"it ran as attempt", "its letter charges it", "discarded with attempts left", "in which nothing succeeded"},
		anyRun((*Run).metOutage),
	},
	{
		"a run that the brake charges in that way waits out a long backoff",
		[]string{"it stalled"},
		func(h *History) bool { return h.has(slowRetries) && anyRun((*Run).metOutage)(h) },
	},
	{
		"under Once, the brake takes a success for a duplicate and stays on",
		[]string{"it stalled"},
		anyRun(func(r *Run) bool { return r.metOutage() && r.Step != "" }),
	},
	{
		"a message that expired while it was parked blocks its key again",
		[]string{"it stalled"},
		anyTrace((*Trace).expiredWhileParked),
	},
	{
		"a lost spill does not block its key",
		[]string{"the second ran while its key had to wait"},
		anyTrace(func(l *Trace) bool { return l.Lost }),
	},
	{
		"each worker of an invocation with a hang runs the hook",
		[]string{"the hook ran"},
		anyAct(Hang),
	},
}

// knownFault returns the name of the fault that explains a violation, or "".
func (h *History) knownFault(v Violation) string {
	for _, f := range knownFaults {
		if f.applies(h) && slices.ContainsFunc(f.texts, func(text string) bool { return strings.Contains(v.Text, text) }) {
			return f.name
		}
	}
	return ""
}
