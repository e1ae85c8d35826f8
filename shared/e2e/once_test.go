package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/plan"
)

// Each drill is sent three times. Some crash their worker, and a busy sandbox is killed.
func TestOnceThroughCrashes(t *testing.T) {
	p, err := plan.Parse("local", "once.yaml", []byte("consumers: {once: {handler: ./functions/drill, timeout: 2s, function_timeout: 5s, visibility: 6s, archive: {interval: 1s}}}"))
	require.NoError(t, err)
	target, stack := Local(t, p)
	trial := on(t, target, "once")
	const keys, copies, crashEvery = 40, 3, 20
	probes := make([]*probe, keys*copies)
	for i := range probes {
		key, do := fmt.Sprint("payment-", i/copies), "ok"
		if i/copies%crashEvery == crashEvery-1 {
			do = "crash"
		}
		probes[i] = &probe{ID: key, Do: do, body: fmt.Sprintf(`{"id":%q,"once":%[1]q,"do":%q,"sleep_ms":200}`, key, do)}
	}
	trial.send(probes...)
	require.Eventually(t, func() bool {
		for _, sandbox := range stack.Environments(p.Consumers[0].Function.Name) {
			if sandbox.Busy {
				sandbox.Kill()
				return true
			}
		}
		return false
	}, maxWait, 5*time.Millisecond, "no sandbox was busy")

	trial.expect(func(v checker) {
		lettered := map[string]bool{}
		for _, p := range probes {
			l, ok := v.letters[p.messageID]
			if ok {
				assert.Equal(v, letter.Unknown, l.Reason, p.ID)
				lettered[p.ID] = true
			}
			assert.True(v, ok || p.Do == "ok", "%s crashed, and a copy of it has no letter", p.ID)
		}
		for _, p := range probes {
			assert.LessOrEqual(v, len(v.runs[p.ID]), 1, "the runs of %s", p.ID)
			assert.True(v, len(v.runs[p.ID]) == 1 || lettered[p.ID], "%s is unaccounted for", p.ID)
		}
		assert.Less(v, len(lettered), keys)
	})
}
