//go:build !race

package storm_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/test/storm"
	"github.com/siding-dlq/siding/shared/plan"
)

var fullRate = flag.Bool("full-rate", false, "run a rate of 2000/s for over a minute, and a day's backlog")

// backlog is enough messages for a consumer to run at its rate for a time.
func backlog(settings string, perSecond int, lasting time.Duration) storm.Scenario {
	return storm.Scenario{
		Settings: fmt.Sprintf("rate: %d/s, %s", perSecond, settings), Scale: 1,
		Messages: perSecond * int(lasting.Seconds()), Keys: 500, Work: 20 * time.Millisecond,
	}
}

// mostIn returns the most runs that began within any stretch of time.
func mostIn(r *storm.Result, window time.Duration) (most int) {
	slices.Sort(r.Starts)
	first := 0
	for i, at := range r.Starts {
		for at-r.Starts[first] > window {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

// shareKept returns the part of the rate that was used, from the first run to the last.
func shareKept(r *storm.Result, perSecond int) float64 {
	return float64(len(r.Starts)-1) / (slices.Max(r.Starts) - slices.Min(r.Starts)).Seconds() / float64(perSecond)
}

func assertKeepsTo(t *testing.T, r *storm.Result, perSecond int) {
	t.Helper()
	runs := float64(len(r.Starts))
	t.Logf("%.0f runs: at most %d in a second and %d in a minute, %.1f%% of the rate, %.2f ledger writes and %.2f s of invocation a run, %d throttles",
		runs, mostIn(r, time.Second), mostIn(r, time.Minute), 100*shareKept(r, perSecond),
		float64(r.Bill.WriteUnits.Load())/runs, time.Duration(r.Bill.Busy.Load()).Seconds()/runs, r.Throttled)
	assert.LessOrEqual(t, mostIn(r, time.Second), perSecond*5/4)
	assert.LessOrEqual(t, mostIn(r, time.Minute), perSecond*61)
	assert.Zero(t, r.Throttled)
	assert.Zero(t, r.Letters)
}

func TestABacklogRunsAtTheRate(t *testing.T) {
	high := 4 * time.Second
	if *fullRate {
		high = 70 * time.Second
	}
	scenarios := map[string]storm.Scenario{"50 processes": backlog("max_concurrency: 50", 20, 2*time.Minute)}
	for _, source := range sources {
		scenarios[source.name] = backlog(source.settings, 20, 65*time.Second)
	}
	for name, s := range scenarios {
		t.Run("20 a second on "+name, func(t *testing.T) {
			r := run(t, s)
			assertKeepsTo(t, r, 20)
			assert.Greater(t, shareKept(r, 20), 0.9)
			assert.Equal(t, r.Messages, r.Runs)
		})
	}
	t.Run("2000 a second on 50 processes", func(t *testing.T) {
		r := run(t, backlog("max_concurrency: 50, batch_size: 50", 2000, high))
		assertKeepsTo(t, r, 2000)
		if assert.Greater(t, mostIn(r, time.Second), 1800); *fullRate { // Lambda takes some seconds to reach 50
			assert.Greater(t, shareKept(r, 2000), 0.9)
		}
	})
	if *fullRate {
		t.Run("2000 a second, one at a time", func(t *testing.T) {
			assertKeepsTo(t, run(t, backlog("max_concurrency: 200, concurrency: 1", 2000, high/2)), 2000)
		})
	}
}

func TestRetriesShareTheRate(t *testing.T) {
	for _, source := range sources {
		t.Run(source.name, func(t *testing.T) {
			s := backlog(source.settings, 20, 30*time.Second)
			s.Fail = func(_ int, began time.Duration) error {
				if began > 5*time.Second && began < 20*time.Second {
					return errors.New("dial tcp 10.0.0.1:443: connect: connection refused")
				}
				return nil
			}
			s.FaultAt, s.Crash = 25*time.Second, source.crash
			r := run(t, s)
			assertKeepsTo(t, r, 20)
			assert.Greater(t, r.Runs, r.Messages+100)
		})
	}
}

func TestEachCallOfABatchHandlerTakesOneTurn(t *testing.T) {
	s := bulk("rate: 4/s, batch_handler: true, " + bulkQueue)
	s.Fail = failing(func(n int, _ time.Duration) bool { return n%1000 == 137 }, other)
	r := run(t, s)
	t.Logf("%d rows and %d letters in %d calls and %s", r.Messages, r.Letters, len(r.Calls), r.End())
	assert.Equal(t, r.Messages/1000, r.Letters)
	assert.LessOrEqual(t, mostIn(r, time.Second), 5)
	assert.Less(t, r.End(), time.Duration(len(r.Calls))*time.Second/4+10*time.Second)
}

func TestWithTheLedgerDownEachProcessKeepsToItsShare(t *testing.T) {
	s := backlog("max_concurrency: 8, retry: {max_concurrency: 2}", 20, time.Minute)
	s.LedgerDown = true
	r := run(t, s)
	assertKeepsTo(t, r, 20)
	assert.InDelta(t, 0.75, shareKept(r, 20), 0.06)
}

// A queue that is allowed a single receive shows that no message is handed back while it waits.
func TestALongBacklogIsReceivedOnce(t *testing.T) {
	lasting := time.Hour
	if *fullRate {
		lasting = 24 * time.Hour
	}
	for _, source := range sources[:2] {
		t.Run(source.name, func(t *testing.T) {
			r := run(t, storm.Scenario{
				Settings: "rate: 10/m, max_concurrency: 20, " + source.settings, Scale: 1, Messages: 10 * int(lasting.Minutes()), Keys: 40,
				Work: time.Second, Tick: time.Second, Drain: 2 * lasting,
				Breakage: func(c *plan.Consumer) { c.SQS.Queue.MaxReceiveCount = 1 },
			})
			t.Logf("%d messages, %d runs and %d letters in %s", r.Messages, r.Runs, r.Letters, r.End().Round(time.Second))
			assert.Zero(t, r.Letters)
			assert.Equal(t, r.Messages, r.Runs)
			assert.InEpsilon(t, lasting, r.End(), 0.02)
		})
	}
}

// That happens while a deploy lowers the rate, or when a topic gains partitions.
func TestMoreInvocationsThanPlannedKeepToTheRate(t *testing.T) {
	s := backlog("timeout: 1s", 20, time.Minute)
	s.Breakage = func(c *plan.Consumer) { c.SQS.Mapping.MaxConcurrency = 200 }
	r := run(t, s)
	assertKeepsTo(t, r, 20)
	assert.Greater(t, shareKept(r, 20), 0.9)
}
