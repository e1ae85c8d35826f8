package local

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/plan"
)

func TestPrioritiesKeepTheirProportions(t *testing.T) {
	for _, c := range []struct{ usual, urgent, wantUsual, wantUrgent int }{{2, 4, 2, 4}, {8, 20, 8, 20}, {20, 80, 10, 40}, {2, 1000, 1, 40}, {50, 50, 40, 40}} {
		source := &plan.SQSSource{Mapping: plan.Mapping{MaxConcurrency: c.usual}, Levels: []plan.Level{{Mapping: plan.Mapping{MaxConcurrency: c.urgent}}}}
		assert.Equal(t, []int{c.wantUsual, c.wantUrgent}, []int{share(c.usual, source), share(c.urgent, source)})
	}
	assert.Zero(t, share(0, &plan.SQSSource{}), "no limit stays none")
}
