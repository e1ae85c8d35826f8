package project

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/bench/measure"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// BenchmarkProject times each command after a first run of it, which fills Go's caches.
func BenchmarkProject(b *testing.B) {
	siding, cdk, dir := measure.CLI(b), testtool.Require(b, "cdk"), b.TempDir()
	// Stacks keep their built functions in the user's cache, where another project's would replace them.
	goCache, err := exec.CommandContext(b.Context(), "go", "env", "GOCACHE").Output()
	require.NoError(b, err)
	b.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...) //nolint:noctx // killing it would leave its children running
		cmd.Dir = dir
		return cmd
	}
	measure.Run(b, command(siding, "init", "--module", "example.com/shop"))
	warm := func(name string, run func(*testing.B) measure.Cost) {
		b.Run(name, func(b *testing.B) {
			run(b)
			var total measure.Cost
			for b.Loop() {
				total.Add(run(b))
			}
			measure.Report(b, "", total, float64(b.N))
		})
	}
	warm("init", func(b *testing.B) measure.Cost {
		return measure.Run(b, command(siding, "init", filepath.Join(b.TempDir(), "shop")))
	})
	for _, consumers := range []int{1, 20} {
		stage := writeStage(b, dir, consumers)
		warm(fmt.Sprint("local,consumers=", consumers), func(b *testing.B) measure.Cost {
			return measure.Serve(b, command(siding, "local", "--stage", stage, "--listen", "127.0.0.1:0"), func(string) {})
		})
		warm(fmt.Sprint("synth,consumers=", consumers), func(b *testing.B) measure.Cost {
			cost := measure.Run(b, command(cdk, "synth", "--quiet", "--no-notices", "--no-lookups", "-c", "stage="+stage))
			cost.PeakMB = 0 // it would be that of the cdk command alone
			return cost
		})
	}
	warm("demo", func(b *testing.B) measure.Cost { return measure.Run(b, command(siding, "demo")) })
}

// writeStage adds a stage whose consumers each have their own copy of the project's handler.
func writeStage(b *testing.B, dir string, consumers int) (name string) {
	var text strings.Builder
	name = fmt.Sprint("of", consumers)
	for n := range consumers {
		handler := fmt.Sprintf("./functions/%s-%d", name, n)
		require.NoError(b, os.CopyFS(filepath.Join(dir, handler), os.DirFS(filepath.Join(dir, "functions", "orders"))))
		fmt.Fprintf(&text, "  consumer-%d: {handler: %s}\n", n, handler)
	}
	require.NoError(b, os.WriteFile(filepath.Join(dir, "infra", "stages", name+".yaml"), []byte("retain: false\nconsumers:\n"+text.String()), 0o600))
	return name
}
