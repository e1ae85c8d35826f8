package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/settings"
)

func TestStatusSaysWhenAConsumerIsAtItsRate(t *testing.T) {
	t.Parallel()
	s, now := plantScripted(t, "paced", nil), time.Now()
	s.consumer.Rate = settings.Rate{Runs: 20, Per: time.Second, Invocations: 8}
	s.parameter(settings.ConsumerParameter(s.name, s.name), s.consumer)
	statusAfterLease := func(from, length time.Duration) string {
		_, err := s.ledger().LeaseTime(t.Context(), 0, length, now.Add(from), now.Add(time.Hour))
		require.NoError(t, err)
		return s.run("status").done(t)
	}
	assert.NotContains(t, statusAfterLease(-time.Hour, time.Minute), "its rate", "it was busy long ago")
	assert.NotContains(t, statusAfterLease(0, 500*time.Millisecond), "its rate", "one batch has waited")
	assert.Contains(t, statusAfterLease(0, 30*time.Minute), "running, at its rate of 20/s")
	assert.Equal(t, "20/s", jsonLines[ops.ConsumerStatus](t, s.run("status", "--json").done(t))[0].AtRate)
}
