package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionAndHelpMayComeBeforeOtherFlags(t *testing.T) {
	assert.Contains(t, siding(t, "", "--version", "--stage", "prod").done(t), "siding version")
	assert.Contains(t, siding(t, "", "--help", "--stage", "prod").done(t), "Usage")
}
