package retry_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestExponentialBackoff(t *testing.T) {
	b := retry.Backoff{Kind: retry.Exponential, Initial: 10 * time.Second, Multiplier: 1.5, Max: time.Minute}
	assert.Equal(t, 15*time.Second, b.Wait(2, 0.5))
	assert.Equal(t, 12*time.Second, b.Wait(2, 0))
	assert.Equal(t, 18*time.Second, b.Wait(2, 1))
	assert.Equal(t, time.Minute, b.Wait(1_000_000, 1))
	assert.Equal(t, 48*time.Second, b.Wait(1_000_000, 0), "jitter must survive the cap")
}

func TestWorstCaseCoversEveryOutageAndSchedule(t *testing.T) {
	random := rand.New(rand.NewPCG(2026, 1))
	seconds := func(limit time.Duration) time.Duration {
		return time.Duration(1+random.Int64N(int64(limit/time.Second))) * time.Second
	}
	for range 500 {
		p := retry.Policy{
			Attempts:  1 + random.IntN(20),
			MaxOutage: seconds(12 * time.Hour),
			Backoff:   retry.Backoff{Kind: retry.Exponential, Initial: seconds(time.Minute), Multiplier: 1 + 3*random.Float64(), Max: time.Minute + seconds(20*time.Hour)},
		}
		start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		now, receives := start, 0
		var h retry.History
		for {
			receives++
			facts := retry.Facts{Now: now, Random: random.Float64()}
			_, fate := p.Judge(h, retry.Result{}, facts)
			if fate.Action == retry.Run {
				h, fate = p.Judge(h, retry.Result{Run: letter.Run{Outcome: letter.OutcomeUnavailable}, Kind: retry.Declared, EndedAt: now}, facts)
			}
			if fate.Action == retry.DeadLetter {
				break
			}
			now = now.Add(min(h.NotBefore.Sub(now), retry.MaxHide))
		}
		budget := p.WorstCase(6 * time.Minute)
		require.Equal(t, p.Attempts, h.Total)
		require.LessOrEqual(t, receives, budget.Receives, "%+v", p)
		require.LessOrEqual(t, now.Sub(start), budget.Time, "%+v", p)
	}
}
