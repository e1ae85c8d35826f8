package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// rateInvocations is the most that a scenario with a rate has at once: two for each of three queues.
const rateInvocations = 6

// limitRate sets a rate at which the largest batch may need most of its invocation. The rates are odd, so that no
// timeout falls on a turn: the order of two timers for one instant is random.
func limitRate(s *Scenario, d dice) {
	s.Rate, s.BatchSize = pick(d, 7, 7, 19), min(s.BatchSize, 10)
	s.Settings = slices.DeleteFunc(s.Settings, func(line string) bool { return strings.HasPrefix(line, "function_timeout") })
	s.Settings = append(s.Settings, fmt.Sprintf("rate: %d/s", s.Rate), "function_timeout: 20s")
	if s.Retry = append(s.Retry, "max_concurrency: 2"); s.Source.onSQS() && !s.has(priorities) {
		s.Settings = append(s.Settings, "max_concurrency: 2")
	}
}

// starts returns when each call of the handler began, in order.
func (h *History) starts() (starts []time.Duration) {
	type call struct {
		*delivery
		began time.Duration
	}
	calls := map[call]bool{}
	for _, l := range h.Traces {
		for _, r := range l.Runs {
			if c := (call{r.delivery, r.Began}); !r.follows && !calls[c] {
				starts, calls[c] = append(starts, r.Began), h.has(batches)
			}
		}
	}
	slices.Sort(starts)
	return starts
}

// waitedForATurn reports whether a run began exactly one turn after the one before.
func (h *History) waitedForATurn() bool {
	starts := h.starts()
	for i := 1; i < len(starts); i++ {
		if (starts[i] - starts[i-1] - time.Second/time.Duration(h.Rate)).Abs() <= time.Microsecond {
			return true
		}
	}
	return false
}

// timeForTurns is how long the rate takes to run each message once.
func (h *History) timeForTurns() time.Duration {
	if h.Rate == 0 {
		return 0
	}
	return time.Duration(len(h.Traces)) * time.Second / time.Duration(h.Rate)
}

// checkRate allows a quarter more than the rate in any second, rounded up. After a fault, processes
// that cannot reach the ledger may use their shares while the others use the whole rate.
func checkRate(h *History, fail report) {
	if h.Rate == 0 {
		return
	}
	most, starts := h.Rate+(h.Rate+3)/4, h.starts()
	if h.Injected > 0 {
		most += h.Rate + rateInvocations
	}
	for i := most; i < len(starts); i++ {
		if starts[i]-starts[i-most] < time.Second {
			fail(fmt.Sprintf("more than %d runs began in the second from %s", most, starts[i-most]))
			return
		}
	}
}

// generous is a ledger that gives every process the time that it asks for.
type generous struct{ ledger.Table }

func (generous) Increase(_ context.Context, row ledger.Row, _, _ int64) (int64, error) {
	return row.Serial, nil
}
