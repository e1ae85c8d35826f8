package sim

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 200, "how many seeds to run")
)

func TestMain(m *testing.M) {
	// The simulated clock runs one goroutine at a time, so a second thread would only be woken and
	// put to sleep. A seed's heap is tiny, so the default would collect it many times.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(128 << 20)
	os.Exit(m.Run())
}

func simulate(t *testing.T, seed uint64, b Breakage) (h *History) {
	t.Helper()
	// Siding makes up ids for RabbitMQ messages and for replays.
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(t *testing.T) {
		var err error
		h, err = Simulate(t.Context(), ScenarioOf(seed), b)
		require.NoError(t, err, "seed %d", seed)
	})
	return h
}

// judge fails the test if a history broke a guarantee, with one line or with the whole story.
func judge(t *testing.T, h *History, inFull bool) (passed bool) {
	t.Helper()
	violations := h.Violations()
	if len(violations) == 0 {
		return true
	}
	v := violations[0]
	text := fmt.Sprintf("seed %d: %s: %.200s; on %q", h.Seed, v.Guarantee, v.Text, h.played())
	if inFull {
		text += fmt.Sprintf("\n%s%+v\n%+v\n", h.StageFile(), h.Faults, h.Outage)
		for _, l := range v.Traces {
			text += h.Timeline(l)
		}
	}
	t.Error(text)
	return false
}

// Each failing seed gets one line. Run it alone, with -first N -seeds 1, for its messages' histories.
func TestTheGuaranteesHold(t *testing.T) {
	// A subtest frees what its seeds have registered for cleanup.
	const chunk = 1000
	var ran, failed, messages, faults, letters, duplicates, blamed int
	for from, end := *first, *first+*seeds; from < end; from += chunk {
		t.Run(fmt.Sprint("from ", from), func(t *testing.T) {
			for seed := from; seed < min(from+chunk, end); seed++ {
				h := simulate(t, seed, Breakage{})
				if ran++; !judge(t, h, *seeds == 1) {
					failed++
				}
				messages, faults = messages+len(h.Traces), faults+h.Injected
				for _, trace := range h.Traces {
					letters += min(len(trace.Letters), 1)
					if duplicates += trace.Duplicates(); h.WronglyBlamed(trace) {
						blamed++
					}
				}
			}
		})
	}
	t.Logf("%d seeds, of which %d failed: %d messages, %d faults, %d letters, %d duplicates, %d letters for crashes that were injected",
		ran, failed, messages, faults, letters, duplicates, blamed)
	if *seeds >= 100 { // a run that met no trouble would prove nothing
		assert.Greater(t, faults, messages/2)
		assert.Greater(t, letters, messages/10)
	}
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	timelines := func(seed uint64) (all string) {
		h := simulate(t, seed, Breakage{})
		for _, trace := range h.Traces {
			all += h.Timeline(trace)
		}
		return all
	}
	for seed := *first; seed < *first+max(*seeds/20, 1); seed++ {
		once := timelines(seed)
		require.Equal(t, once, timelines(seed), "seed %d", seed)
	}
}
