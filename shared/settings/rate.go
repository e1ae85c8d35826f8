package settings

import (
	"fmt"
	"time"
)

// Rate limits the runs of a consumer's handler, across all its processes. The zero value is no limit.
type Rate struct {
	Runs int           `json:"runs"`
	Per  time.Duration `json:"per"`
	// Invocations is the most that the consumer's mappings have at once.
	Invocations int `json:"invocations"`
}

// RateUnits are the values that Per can have, by their letter in the stage file.
var RateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// IsSet reports whether there is a limit.
func (r Rate) IsSet() bool { return r.Runs > 0 }

// TimeFor returns how long the rate takes to allow n runs.
func (r Rate) TimeFor(n int) time.Duration {
	return time.Duration(float64(n) * float64(r.Per) / float64(r.Runs))
}

// RunsIn returns how many runs the rate allows in a time, rounded up.
func (r Rate) RunsIn(d time.Duration) int { return int((time.Duration(r.Runs)*d + r.Per - 1) / r.Per) }

// String returns the rate as the stage file has it, such as 20/s.
func (r Rate) String() string {
	for unit, per := range RateUnits {
		if per == r.Per {
			return fmt.Sprintf("%d/%s", r.Runs, unit)
		}
	}
	return "none"
}
