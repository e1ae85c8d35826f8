package engine

import "slices"

// rateGate waits for the run's turn under the consumer's rate. It comes last, so that a message which
// does not run takes no turn. Messages that share a call share a turn, which awaitSharedTurn takes.
func rateGate(inv *invocation, g group, alone bool) admission {
	if inv.turns == nil || (inv.BatchHandler != nil && !alone) {
		return admission{}
	}
	inv.awaitTurn(g[0])
	return inv.admitAfterWait(g, alone)
}

// awaitSharedTurn waits for the turn of a batch handler's call, and returns the groups that may still be in it.
func (inv *invocation) awaitSharedTurn(admitted []group) []group {
	if inv.turns == nil || len(admitted) == 0 {
		return admitted
	}
	inv.awaitTurn(admitted[0][0])
	return slices.DeleteFunc(admitted, func(g group) bool { return inv.admitAfterWait(g, false).stops() })
}

// awaitTurn returns when d's run may start, or when the invocation can start no more runs. Messages with the highest receive
// count go first, as in runTogether.
func (inv *invocation) awaitTurn(d *delivery) {
	const moreThanAnyIndex = 1 << 20
	inv.turns.Wait(d.Index - d.Receives*moreThanAnyIndex)
}

// admitAfterWait checks again what can change during a wait: a handler may have hung, the message may have expired, and the
// invocation may have run out of time.
func (inv *invocation) admitAfterWait(g group, alone bool) admission {
	if inv.isLeftToNextWorker() {
		return admission{later: true}
	}
	if answer := timingGate(inv, g, alone); answer.stops() {
		return answer
	}
	return deadlineGate(inv, g, alone)
}
