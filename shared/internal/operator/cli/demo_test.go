package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/demo"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestDemoAccountsForEveryMessageFromAnyFolder(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0], "demo", "--json")
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), append(os.Environ(), asProgram+"=1"), &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	tally := demo.Tally(jsonLines[demo.Count](t, string(stdout)))
	assert.GreaterOrEqual(t, tally.Total().Sent, 1000)
	assert.Contains(t, stderr.String(), "drill-kafka, drill-kinesis")

	reasons := map[string]string{
		"failing": "exhausted", "rejected": "rejected", "malformed": "malformed",
		"panicking": "exhausted", "hanging": "timeout", "crashing": "crashed",
	}
	for _, c := range tally[:len(tally)-1] {
		assert.Positive(t, c.Sent, c.Kind)
		assert.Equal(t, reasons[c.Kind], ops.Join(c.Reasons), c.Kind)
		if reasons[c.Kind] == "" {
			assert.Equal(t, c.Sent, c.Handled, c.Kind)
		} else {
			assert.Equal(t, c.Sent, c.Archived, c.Kind)
		}
	}
}

func TestDemoFailsOnALoss(t *testing.T) {
	t.Parallel()
	var stdout, stderr strings.Builder
	a := &app{stdout: &stdout, stderr: &stderr}
	require.ErrorContains(t, a.reportTally(demo.Tally{{Kind: "total", Sent: 3, Handled: 1, Archived: 1, Lost: 1}}), "neither handled nor archived")
	assert.Contains(t, stdout.String(), "sent 3 ≠ handled 1 + archived 1, lost 1")
	assert.Empty(t, stderr.String())
}

func TestDemoAndLocalRefuseWrongUsage(t *testing.T) {
	t.Parallel()
	for command, says := range map[string]string{
		"demo --console --json":      "do not go together",
		"local --listen nonsense":    "must be HOST:PORT",
		"local --listen localhost:x": "must be HOST:PORT",
		"local --kafka nonsense":     "--kafka takes HOST:PORT",
		"local --rabbitmq nonsense":  "--rabbitmq takes an AMQP URL",
	} {
		siding(t, "", strings.Fields(command)...).refused(t, exitUsage, says)
	}
}
