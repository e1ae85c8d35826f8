package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestRealProcessesShareARate(t *testing.T) {
	p, err := plan.Parse("local", "rate.yaml", []byte("consumers: {paced: {handler: ./functions/drill, rate: 10/s}}"))
	require.NoError(t, err)
	target, stack := Local(t, p)
	trial := on(t, target, "paced")
	probes := make([]*probe, 40)
	for i := range probes {
		id := fmt.Sprint("paced-", i)
		probes[i] = &probe{ID: id, Do: "ok", body: fmt.Sprintf(`{"id":%q,"do":"ok"}`, id)}
	}
	sent := time.Now()
	trial.send(probes...)
	trial.expect(func(v checker) {
		var last time.Duration
		for _, p := range probes {
			assert.NotEmpty(v, v.runs[p.ID], p.ID)
			for _, run := range v.runs[p.ID] {
				last = max(last, run.Time.Sub(sent))
			}
		}
		assert.Greater(v, last, 3*time.Second) // a slow machine only makes it later
	})
	assert.True(t, slices.ContainsFunc(stack.Calls(), func(c local.Call) bool { return c.Action == "dynamodb:UpdateItem" }), "no run waited for another")
}
