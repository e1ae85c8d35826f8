package e2e

import (
	"crypto/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
)

// redeploys replace every process of a consumer, and of the archiver, while two
// messages wait for a retry with others of their keys behind them.
func redeploys(t *testing.T, target Target, stack *local.Stack, archiver string) {
	tests := map[string]func(*testing.T){}
	for _, consumer := range []string{"redeployed-sqs", "redeployed-fifo", "redeployed-kafka"} {
		tests[consumer] = func(t *testing.T) { redeploy(on(t, target, consumer), stack, archiver) }
	}
	testtool.Together(t, tests)
}

func redeploy(t *trial, stack *local.Stack, archiver string) {
	var keys [2]string
	if t.source.Ordered {
		keys = [2]string{rand.Text(), rand.Text()}
	}
	followers := func() []*probe {
		return []*probe{t.drill(probe{Do: "ok", group: keys[0]}), t.drill(probe{Do: "ok", group: keys[1]})}
	}
	doomed := t.drill(probe{Do: "fail", group: keys[0]})
	flaky := t.drill(probe{Do: "fail", Times: policy.Attempts - 1, group: keys[1]})
	before, after := followers(), followers()
	all := slices.Concat([]*probe{doomed, flaky}, before, after)
	keysLocked := 0
	if t.consumer.Kafka != nil {
		keysLocked = len(keys)
	}
	midway := func(c require.TestingT) {
		runs, err := t.readRuns(t.Context())
		require.NoError(c, err)
		for _, p := range []*probe{doomed, flaky} {
			require.NotEmpty(c, runs[p.ID])
			require.Less(c, runs[p.ID][len(runs[p.ID])-1].Attempt, policy.Attempts, "no retry is pending")
		}
		locked, err := t.lockedKeys(t.Context())
		require.NoError(c, err)
		require.Equal(c, keysLocked, locked, "keys locked")
	}

	t.send(all[:len(all)-len(after)]...)
	require.EventuallyWithT(t, func(c *assert.CollectT) { midway(c) }, maxWait, pollEvery)
	// The pause only keeps the retries pending until it is certain that they are.
	t.whilePaused(func() {
		require.NotEmpty(t, stack.Environments(t.consumer.Function))
		require.NoError(t, stack.Redeploy(t.consumer.Function))
		require.Empty(t, stack.Environments(t.consumer.Function))
		midway(t)
		// Only the ledger can tell a new process that these must wait.
		t.send(after...)
	})
	require.NoError(t, stack.Redeploy(archiver))

	t.expect(func(v checker) {
		l := v.archived(doomed, letter.Exhausted, policy.Attempts)
		assert.Equal(v, everyAttempt(letter.OutcomeFailed), outcomes(l), "the history from before and after")
		v.handled(policy.Attempts, flaky)
		v.handled(1, all[2:]...)
		if t.source.Ordered {
			assert.Empty(v, v.overtaken(all))
		}
	})
	drains(t)
}
