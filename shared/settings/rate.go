package settings

import (
	"errors"
	"fmt"
	"time"
)

// Rate limits the runs of a consumer's handler, across all its processes. The zero value is no limit.
type Rate struct {
	Runs int           `json:"runs"`
	Per  time.Duration `json:"per"`
	// Invocations is the maximum number of concurrent invocations, over all the consumer's event source mappings.
	Invocations int `json:"invocations"`
	// BatchHandler is set if the plan assumed that each run handles a whole batch.
	BatchHandler bool `json:"batch_handler,omitempty"`
}

// RateUnits maps each unit in the stage file, such as the s in 20/s, to a value for Per.
var RateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// IsSet reports whether there is a limit.
func (r Rate) IsSet() bool { return r.Runs > 0 }

// CheckHandler returns an error if the handler's kind, batch or single-message, is not the kind that the plan assumed.
// The plan chose the batch size, concurrency and timeout for that kind.
func (r Rate) CheckHandler(isBatch bool) error {
	switch {
	case !r.IsSet() || r.BatchHandler == isBatch:
		return nil
	case isBatch:
		return errors.New("the handler takes a batch, but its rate was planned for one message a run: set batch_handler: true in the stage file")
	default:
		return errors.New("the handler takes one message, but its rate was planned for a batch a run: remove batch_handler from the stage file")
	}
}

// TimeFor returns how long the rate takes to allow n runs.
func (r Rate) TimeFor(n int) time.Duration {
	return time.Duration(float64(n) * float64(r.Per) / float64(r.Runs))
}

// RunsIn returns how many runs the rate allows in the duration d, rounded up.
func (r Rate) RunsIn(d time.Duration) int { return int((time.Duration(r.Runs)*d + r.Per - 1) / r.Per) }

// String returns the rate as it is written in the stage file, such as 20/s.
func (r Rate) String() string {
	for unit, per := range RateUnits {
		if per == r.Per {
			return fmt.Sprintf("%d/%s", r.Runs, unit)
		}
	}
	return "none"
}
