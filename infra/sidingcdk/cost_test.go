package sidingcdk_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsIdleCostFollowsTheTemplate(t *testing.T) {
	t.Parallel()
	const perMapping, perMetric, dashboard = 0.648 * 0.40, 0.10, 3.00
	s := stageNamed(t, "prod")
	metrics := func(prefix string) (n float64) {
		for _, alarm := range s.all(typeAlarm) {
			if strings.HasPrefix(alarm.name(), prefix) {
				n += float64(max(1, strings.Count(toJSON(t, alarm.Properties), `"MetricStat"`)))
			}
		}
		return n
	}
	plain := s.consumer(t, "orders-notify")
	own, each, mappings := metrics(s.plan.Archiver.Name), metrics(plain.Function.Name), float64(len(s.plan.QueuesOf(plain)))
	manual, err := os.ReadFile(root + "/docs/guides/deploy.md")
	require.NoError(t, err)
	for _, row := range []string{
		fmt.Sprintf("| %.0f metrics, $%.2f | $%.2f | **$%.2f** |", own, own*perMetric, dashboard, own*perMetric+dashboard),
		fmt.Sprintf("| %.0f mappings, $%.2f | %.0f metrics, $%.2f | | **$%.2f** |",
			mappings, mappings*perMapping, each, each*perMetric, mappings*perMapping+each*perMetric),
	} {
		assert.True(t, strings.Contains(string(manual), row), "docs/guides/deploy.md should have: %s", row)
	}
}
