package tracing_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyThisPackageLinksOpenTelemetry(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "..", "../../publisher").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "shared/consumer\n")
	assert.NotContains(t, string(linked), "opentelemetry")
}
