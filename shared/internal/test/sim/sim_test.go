package sim

import (
	"flag"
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

func TestTheGuaranteesHold(t *testing.T) {
	var messages, faults, letters, duplicates, blamed int
	for seed := *first; seed < *first+*seeds; seed++ {
		h := simulate(t, seed, Breakage{})
		if violations := h.Violations(); len(violations) > 0 {
			t.Errorf("seed %d, on %s; run it alone with -first %d -seeds 1\n%s\n%+v\n%s", seed, h.Source.Name, seed, h.StageFile, h.Faults, violations[0])
		}
		messages, faults, letters = messages+len(h.Traces), faults+h.Injected, letters+len(h.Statuses)
		for _, trace := range h.Traces {
			if duplicates += trace.Duplicates(); h.WronglyBlamed(trace) {
				blamed++
			}
		}
	}
	t.Logf("%d seeds: %d messages, %d faults, %d letters, %d duplicates, %d letters for crashes that were injected",
		*seeds, messages, faults, letters, duplicates, blamed)
	if *seeds >= 100 { // a run that met no trouble would prove nothing
		assert.Greater(t, faults, messages/2)
		assert.Greater(t, letters, messages/10)
	}
}

// These once found a fault, and lie beyond the seeds that always run.
func TestSeedsThatFailedOnce(t *testing.T) {
	for _, seed := range []uint64{566, 620, 1085, 1195, 1325, 1925, 3932, 7835, 10170, 11809, 11860, 21154, 31010, 42560, 58129, 99213} {
		assert.Empty(t, simulate(t, seed, Breakage{}).Violations(), "seed %d", seed)
	}
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	timelines := func(seed uint64) (all string) {
		for _, trace := range simulate(t, seed, Breakage{}).Traces {
			all += trace.Timeline()
		}
		return all
	}
	for seed := *first; seed < *first+max(*seeds/20, 1); seed++ {
		once := timelines(seed)
		require.Equal(t, once, timelines(seed), "seed %d", seed)
	}
}
