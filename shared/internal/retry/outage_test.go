package retry_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

func TestHeldWaitsFitTheBudgetOfMaxOutage(t *testing.T) {
	for _, maxOutage := range []time.Duration{time.Second, 30 * time.Second, 90 * time.Second, 10 * time.Minute, 4 * time.Hour, 72 * time.Hour} {
		p := retry.Policy{Attempts: 1, MaxOutage: maxOutage}
		budget := p.WorstCase(0).Receives - retry.Policy{Attempts: 1}.WorstCase(0).Receives
		now, receives := time.Now(), 0
		for h := (retry.History{}); h.OutageWaits < maxOutage; receives++ {
			h, _ = p.Judge(h, retry.Result{Run: letter.Run{Outcome: letter.OutcomeBusy}}, retry.Facts{Now: now})
			if h.OutageWaits < 80*time.Second {
				assert.LessOrEqual(t, h.NotBefore.Sub(now), 11*time.Second)
			}
			now = h.NotBefore
		}
		// One more is covered by the receives that are allowed for throttles.
		assert.LessOrEqual(t, receives, budget+1, "max_outage %s", maxOutage)
	}
}
