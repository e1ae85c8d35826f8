package e2e_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/e2e"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

// A flag, as a variable left in a shell would send `go test ./...` to AWS.
var account = flag.String("account", "", "for scripts/e2e: run TestDrills on stage e2e of this AWS account, with your credentials")

// TestDrills runs the suite on a fresh local stack, or on the deployed stage
// that the SIDING_E2E variables name. docs/contributors/test-suites.md lists them.
func TestDrills(t *testing.T) {
	t.Parallel()
	if *account != "" {
		own, err := e2e.OwnAccount(t.Context())
		require.NoError(t, err)
		target, err := own.Target(*account)
		require.NoError(t, err)
		e2e.Run(t, target)
		return
	}
	endpoint, stage := os.Getenv("SIDING_E2E_ENDPOINT"), os.Getenv("SIDING_E2E_STAGE")
	require.Equal(t, endpoint == "", stage == "", "set both SIDING_E2E_ENDPOINT and SIDING_E2E_STAGE, or neither")
	stageFile := filepath.Join(testtool.Root(t), "infra", "stages", cmp.Or(stage, "local")+".yaml")

	var target e2e.Target
	switch {
	case endpoint == "":
		target, _ = e2e.Local(t, load(t, stageFile))
	case os.Getenv("SIDING_E2E_ATTACH") != "":
		target, _ = e2e.Attached(t, load(t, stageFile), endpoint)
	default:
		target = e2e.Deployed(stage, local.Config(endpoint, cmp.Or(os.Getenv("AWS_REGION"), local.Region)))
	}
	if consumers := listed[string]("SIDING_E2E_CONSUMERS"); consumers != nil {
		target.Consumers = consumers
	}
	target.Scenarios = listed[e2e.Scenario]("SIDING_E2E_SCENARIOS")
	var features sync.WaitGroup
	defer features.Wait()
	if endpoint == "" { // on this stack, as another would cost as much again
		features.Go(func() { t.Run("features", func(t *testing.T) { e2e.RunFeatures(t, target) }) })
	}
	e2e.Run(t, target)
}

func TestConsumerThatCannotStart(t *testing.T) {
	t.Parallel()
	target, _ := e2e.Local(t, load(t, "testdata/broken.yaml"))
	target.Consumers = []string{"broken", "broken-fifo"}
	e2e.RunUnstartable(t, target)
}

func load(t *testing.T, path string) *plan.Plan {
	t.Helper()
	p, err := plan.Load(path)
	require.NoError(t, err)
	return p
}

func listed[T ~string](variable string) (names []T) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(os.Getenv(variable), ",", " ")) {
		names = append(names, T(name))
	}
	return names
}
