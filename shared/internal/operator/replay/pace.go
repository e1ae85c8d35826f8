package replay

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A run lets one second's letters await an outcome, but no fewer than MinWindow and no more than MaxWindow.
	MinWindow, MaxWindow = 100, 2000
	// ParallelWrites is the most ledger writes that a run makes at once.
	ParallelWrites = 100

	// Polling for outcomes slows from quickPoll to slowPoll while none arrive.
	quickPoll, slowPoll = 100 * time.Millisecond, 2 * time.Second
	// pollCost spaces out the polls of a large window, so that letters which have no outcome
	// yet do not use up the ledger's read capacity.
	pollCost = 500 * time.Microsecond
	// maxRate caps the rate at an unreachable value, so that the limiter never computes with infinity.
	maxRate = 1e6
)

// pace holds the limits that follow from a run's rate. They grow with it, because each batch takes
// several round trips to AWS and each outcome takes longer still. They stay small at a low
// rate, because they also bound what a failure or a kill can affect.
type pace struct {
	limiter *rate.Limiter
	// window is the most letters that may await an outcome, and batch the most that are claimed at once.
	window, batch int
}

func paceOf(perSecond float64) pace {
	perSecond = min(perSecond, maxRate)
	window := int(min(max(perSecond, MinWindow), MaxWindow))
	batch := window / 4
	burst := min(int(math.Ceil(perSecond/4)), batch)
	return pace{rate.NewLimiter(rate.Limit(perSecond), burst), window, batch}
}

// pollInterval is the least time between polls while that many letters have no outcome.
func pollInterval(unanswered int) time.Duration {
	return max(quickPoll, time.Duration(unanswered)*pollCost)
}
