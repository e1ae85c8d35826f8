package engine

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// A gate decides whether the first delivery of a group may run. It may read and write the ledger,
// but never moves a delivery. If alone is set, the run would have the worker to itself.
type gate func(inv *invocation, g group, alone bool) admission

// gates are asked in order, until one gives an answer. A new reason not to run a message is a new gate.
var gates = []gate{sourceGate, strictGate, timingGate, aloneGate, outageGate, deadlineGate, rateGate}

// admission is a gate's answer. The zero value lets the delivery pass.
type admission struct {
	// judged is the gate's verdict. It applies to the group's first deliveries, and the covers field says how many.
	judged judged
	covers int
	// later is set if the gates must be asked again after this part of the round.
	later bool
}

func (a admission) stops() bool { return a.covers > 0 || a.later }

func refuse(fate retry.Fate) admission { return admission{judged: judged{fate: fate}, covers: 1} }

func (inv *invocation) admit(g group, alone bool) admission {
	for _, gate := range gates {
		if answer := gate(inv, g, alone); answer.stops() {
			return answer
		}
	}
	return admission{}
}

// sourceGate stops a message that its source has withheld, or that an earlier delivery finished.
func sourceGate(_ *invocation, g group, _ bool) admission {
	switch d := g[0]; {
	case d.Withheld != 0:
		return refuse(retry.Fate{Action: retry.HandBack})
	case d.Ended != "":
		return refuse(retry.Fate{Action: endings[d.Ended]})
	default:
		return admission{}
	}
}

// deadlineGate hands back a message for which this invocation has no time.
func deadlineGate(inv *invocation, _ group, _ bool) admission {
	if inv.canRunMore() {
		return admission{}
	}
	return refuse(retry.Fate{Action: retry.HandBack, Until: inv.Now()})
}

// maxRestarts is how many workers may die in one invocation. The next worker runs no handler: it settles the finished messages
// and hands back the rest.
const maxRestarts = 32

// canRunMore reports whether another run may start. Its whole timeout must fit in the invocation.
func (inv *invocation) canRunMore() bool {
	hasTime := inv.lastStart.IsZero() || time.Until(inv.lastStart) > 0
	hasTurns := inv.turns == nil || !inv.turns.IsClosed()
	return hasTime && hasTurns && inv.exitBy.IsZero() && inv.restarts() < maxRestarts
}
