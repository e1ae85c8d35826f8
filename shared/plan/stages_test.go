package plan_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/plan"
)

func loadStage(t *testing.T, stage string) *plan.Plan {
	t.Helper()
	p, err := plan.Load(filepath.Join("..", "..", "infra", "stages", stage+".yaml"))
	require.NoError(t, err)
	require.Equal(t, stage, p.Stage)
	return p
}

func TestDevIsDisposable(t *testing.T) {
	p := loadStage(t, "dev")
	assert.False(t, p.Retain)
	assert.Equal(t, plan.Archive{ExpireDays: 7, SpillExpireDays: 45}, p.Archive)
}

func TestProdKeepsItsData(t *testing.T) {
	p := loadStage(t, "prod")
	assert.True(t, p.Retain)
	assert.Equal(t, plan.Archive{
		Versioned:       true,
		Transitions:     []plan.Transition{{AfterDays: 30, Class: "STANDARD_IA"}},
		ExpireDays:      365,
		SpillExpireDays: 45,
	}, p.Archive)
}

func TestLocalNeverWaitsMinutes(t *testing.T) {
	p := loadStage(t, "local")
	require.NotEmpty(t, p.Consumers)
	for _, c := range p.Consumers {
		assert.Less(t, c.Retry.Visibility, 10*time.Second, c.Name)
		assert.Less(t, c.DLQ.Visibility, time.Minute, c.Name)
	}
}

func TestOnlyProdBrakesForLong(t *testing.T) {
	for stage, want := range map[string]time.Duration{"local": 10 * time.Second, "e2e": 10 * time.Second, "dev": 2 * time.Minute, "prod": time.Hour} {
		for _, c := range loadStage(t, stage).Consumers {
			assert.Equal(t, want, c.Handling.Retry.Brake, "%s of %s", c.Name, stage)
		}
	}
}
