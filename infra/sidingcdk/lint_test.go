package sidingcdk_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/entry/testkit"
)

func TestCDKNagFindsNothing(t *testing.T) {
	t.Parallel()
	forEachStage(t, func(t *testing.T, s *stage) {
		assert.Empty(t, s.complaints, toJSON(t, s.complaints))
	})
}

func TestCfnLintFindsNothing(t *testing.T) {
	t.Parallel()
	cfnLint := testkit.Require(t, "cfn-lint")
	args := []string{"--template", fiftyAdoptedStage(t).file}
	for name := range stages {
		args = append(args, stageNamed(t, name).file)
	}
	said, err := exec.CommandContext(t.Context(), cfnLint, args...).CombinedOutput()
	assert.NoError(t, err, "%s", said)
}
