//go:build !race

package storm_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/test/storm"
)

// These tests give the figures of docs/reference/benchmarks.md, when they are run with -rows 100000 and -v.
var rows = flag.Int("rows", 3000, "how many rows a batch handler gets")

const callSize = 500

var (
	bulkQueue = fmt.Sprint("batch_size: ", callSize)
	bulkTopic = bulkQueue + ", " + kafka
)

func bulk(settings string) storm.Scenario {
	return storm.Scenario{Settings: settings, Batch: true, Scale: 1, Messages: *rows, Keys: 100, Work: 20 * time.Millisecond, Tick: time.Second}
}

func failing(when fails, f failure) func(int, time.Duration) error {
	return func(n int, at time.Duration) error { return map[bool]error{true: f.err}[when(n, at)] }
}

func TestBadRowsAreFoundInFewCalls(t *testing.T) {
	const bad = 10
	for _, f := range []failure{other, inDoubt} {
		t.Run(f.name, func(t *testing.T) {
			s := bulk(bulkQueue)
			s.Fail = failing(func(n int, _ time.Duration) bool { return n%(*rows/bad) == 137 }, f)
			r := run(t, s)
			t.Logf("%d calls", len(r.Calls))
			assert.Equal(t, bad, r.Letters)
			assert.Equal(t, *rows-bad, r.Successes)
			if f == other { // one that is in doubt is also held
				assert.LessOrEqual(t, len(r.Calls), *rows/callSize+25*bad)
			}
		})
	}
}

// No full call can succeed, which must not be taken for an outage.
func TestEveryCallHasBadRows(t *testing.T) {
	s := bulk("batch_size: 100")
	isBad := func(n int, _ time.Duration) bool { return n%20 == 7 }
	s.Messages, s.Fail = 2000, failing(isBad, other)
	r := run(t, s)
	assert.Equal(t, 100, r.Letters)
	assert.Less(t, longestLag(t, r, func(n int) bool { return !isBad(n, 0) }), 20*time.Second)
}

// callsIn returns how many calls began in a period, and their average size.
func callsIn(r *storm.Result, from, to time.Duration) (calls int, size float64) {
	for _, call := range r.Calls {
		if from <= call.Began && call.Began < to {
			calls, size = calls+1, size+float64(call.Messages)
		}
	}
	return calls, size / float64(calls)
}

func TestEveryCallFailsForAMinute(t *testing.T) {
	for _, c := range []struct {
		name, settings string
		failure
		allOrNothing bool
		leastSize    float64
	}{
		{"a bad deploy", bulkQueue, other, false, 100},
		{"not served", bulkQueue, notServed, false, 100},
		{"rabbitmq", bulkQueue + ", " + sources[3].settings, inDoubt, false, 100},
		{"ordered", bulkTopic, notServed, false, 1},
		{"all or nothing", bulkTopic, other, true, 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := bulk(c.settings)
			s.AllOrNothing, s.Fail = c.allOrNothing, failing(between(0, time.Minute), c.failure)
			r := run(t, s)
			// A row is held from its first call on.
			last := slices.MaxFunc(r.Traces, func(a, b storm.Trace) int { return cmp.Compare(a.Began, b.Began) })
			untilHeld, _ := callsIn(r, 0, last.Began+1)
			during, _ := callsIn(r, 0, time.Minute)
			_, size := callsIn(r, time.Minute, r.End())
			t.Logf("%d calls in the outage, then %.1f rows a call until %s", during, size, r.End())
			assert.Zero(t, r.Letters)
			assert.GreaterOrEqual(t, size, c.leastSize)
			if !r.Ordered {
				t.Logf("%d calls until every row was held, against %d in a healthy run", untilHeld, *rows/callSize)
				// The first few calls are split, until the processes know that nothing succeeds.
				assert.LessOrEqual(t, untilHeld, 3**rows/callSize+60)
			}
		})
	}
}

func TestBatchesMoveMoreRowsThroughASlowSink(t *testing.T) {
	batches := bulk(bulkQueue)
	batches.Connections, batches.Tick = 4, 20*time.Millisecond
	single := batches
	single.Batch, single.Settings = false, bulkQueue+", max_concurrency: 2" // which is enough to keep the sink busy
	fast, slow := run(t, batches).End(), run(t, single).End()
	t.Logf("%s against %s, which is %.0f times the rows a second", fast, slow, float64(slow)/float64(fast))
	assert.Greater(t, slow, 10*fast) // with few rows, the run ends before Lambda has added pollers
}
