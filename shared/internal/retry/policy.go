// Package retry decides what becomes of a message, given its history. It is pure: the time and
// random numbers are arguments, and it knows nothing of AWS.
package retry

import (
	"math"
	"time"
)

// Policy is a consumer's retry settings.
type Policy struct {
	// Attempts is how many times the handler may fail on one message.
	Attempts    int         `json:"attempts"`
	Backoff     Backoff     `json:"backoff"`
	OnExhausted OnExhausted `json:"on_exhausted"`
	// MaxAge is the age at which Requeue gives up and dead-letters.
	MaxAge time.Duration `json:"max_age,omitempty"`
	// MaxOutage is how long a message may get Unavailable without spending attempts. After that, Unavailable counts as an
	// ordinary error.
	MaxOutage time.Duration `json:"max_outage"`
	// Brake is the longest that a message is held for an error other than Unavailable. Zero turns the brake off.
	Brake time.Duration `json:"brake,omitempty"`
}

// OnExhausted is what happens to a message with no attempts left.
type OnExhausted string

// The choices for on_exhausted.
const (
	OnExhaustedDeadLetter OnExhausted = "dead-letter"
	OnExhaustedDiscard    OnExhausted = "discard"
	OnExhaustedRequeue    OnExhausted = "requeue"
)

// DefaultPolicy is three attempts, about 1 s and 2 s apart, then a letter.
func DefaultPolicy() Policy {
	return Policy{
		Attempts:    3,
		Backoff:     Backoff{Kind: Exponential, Initial: time.Second, Multiplier: 2, Max: 15 * time.Minute},
		OnExhausted: OnExhaustedDeadLetter,
		MaxOutage:   4 * time.Hour,
		Brake:       time.Hour,
	}
}

// BackoffKind is the shape of a retry schedule.
type BackoffKind string

// The kinds of backoff.
const (
	Exponential BackoffKind = "exponential" // Initial, times Multiplier each time, up to Max; jittered
	Fixed       BackoffKind = "fixed"       // Initial every time
	Levels      BackoffKind = "levels"      // each of Levels in turn; the last repeats
)

// Backoff is the schedule of waits between attempts.
type Backoff struct {
	Kind       BackoffKind     `json:"kind"`
	Initial    time.Duration   `json:"initial,omitempty"`
	Multiplier float64         `json:"multiplier,omitempty"`
	Max        time.Duration   `json:"max,omitempty"`
	Levels     []time.Duration `json:"levels,omitempty"`
}

const jitterShare = 0.2

// Wait returns the wait after a message's nth failed attempt, counted from 1. The random number,
// from 0 to 1, moves an exponential wait by up to a fifth either way.
func (b Backoff) Wait(n int, random float64) time.Duration {
	switch b.Kind {
	case Fixed:
		return b.Initial
	case Levels:
		return b.Levels[min(n, len(b.Levels))-1]
	default:
		// Apply the cap while the wait is still a float, which a large n cannot overflow.
		wait := min(float64(b.Initial)*math.Pow(b.Multiplier, float64(n-1)), float64(b.Max))
		wait *= 1 + jitterShare*(2*random-1)
		// SQS counts in seconds, so anything finer would only be rounded up.
		return min(max(time.Duration(wait).Round(time.Second), time.Second), b.Max)
	}
}

// MaxOutageBackoff is the longest wait between tries in an outage, and between
// the rounds of a requeued message.
const MaxOutageBackoff = 15 * time.Minute

// OutageBackoff returns the next wait in an outage, which is half of the time elapsed so far. A message
// then runs soon after a short outage, and uses few receives in a long one. Jitter only lengthens the
// wait, which keeps the number of receives bounded.
func OutageBackoff(elapsed time.Duration, random float64) time.Duration {
	wait := time.Duration(float64(elapsed/2) * (1 + jitterShare*random))
	return min(max(wait.Round(time.Second), time.Second), MaxOutageBackoff)
}
