package replay

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	// The window is how many letters may await an outcome. It is the number sent in one second, kept between MinWindow and
	// MaxWindow.
	MinWindow, MaxWindow = 100, 2000
	// ParallelWrites is the most ledger writes that a run makes at once.
	ParallelWrites = 100

	// Polling for outcomes slows from quickPoll to slowPoll while none arrive.
	quickPoll, slowPoll = 100 * time.Millisecond, 2 * time.Second
	// pollCost is how much each unanswered letter adds to the time between polls. It keeps a large window from using up the
	// ledger's read capacity.
	pollCost = 500 * time.Microsecond
	// maxRate caps the rate at an unreachable value, so that the limiter never computes with infinity.
	maxRate = 1e6
)

// pace holds the limits that are derived from a run's rate. A high rate needs high limits, because each batch takes
// several round trips to AWS and each outcome takes even longer. At a low rate the limits stay small, because they also
// bound how many letters a failure or a killed run can affect.
type pace struct {
	limiter *rate.Limiter
	// The window is the most letters that may await an outcome. The batch is the most that are claimed at once.
	window, batch int
}

func paceOf(perSecond float64) pace {
	perSecond = min(perSecond, maxRate)
	window := int(min(max(perSecond, MinWindow), MaxWindow))
	batch := window / 4
	burst := min(int(math.Ceil(perSecond/4)), batch)
	return pace{rate.NewLimiter(rate.Limit(perSecond), burst), window, batch}
}

// pollInterval returns the minimum time between polls, given how many letters have no outcome.
func pollInterval(unanswered int) time.Duration {
	return max(quickPoll, time.Duration(unanswered)*pollCost)
}
