package testtool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/test/testtool"
)

// verdict records what would have ended a test.
type verdict struct {
	testing.TB
	failed, skipped string
}

func (v *verdict) Fatal(args ...any) { v.failed = fmt.Sprint(args...) }
func (v *verdict) Skip(args ...any)  { v.skipped = fmt.Sprint(args...) }

func TestMissingProgramFailsInCI(t *testing.T) {
	t.Setenv("CI", "true")
	v := &verdict{TB: t}
	testtool.Require(v, "no-such-program")
	assert.Contains(t, v.failed, "no-such-program")
	assert.Empty(t, v.skipped)
}

func TestMissingProgramSkipsElsewhere(t *testing.T) {
	t.Setenv("CI", "")
	// The loud line would read as a real skip in this run's output.
	quiet, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	require.NoError(t, err)
	stderr := os.Stderr
	os.Stderr = quiet
	defer func() { os.Stderr = stderr }()

	v := &verdict{TB: t}
	testtool.Require(v, "no-such-program")
	assert.Contains(t, v.skipped, "no-such-program")
	assert.Empty(t, v.failed)

	require.NoError(t, quiet.Close())
	said, err := os.ReadFile(quiet.Name())
	require.NoError(t, err)
	assert.Contains(t, string(said), "SKIPPED: "+t.Name())
}

func TestProgramOnPathIsFound(t *testing.T) {
	assert.FileExists(t, testtool.Require(t, "go"))
	assert.FileExists(t, filepath.Join(testtool.Root(t), "go.mod"))
}
