package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func TestALongDiscardPrintsItsProgressOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		progress := (&app{stderr: &stderr}).changeProgress("discarded", 500)
		for changed := 100; changed <= 500; changed += 100 {
			time.Sleep(600 * time.Millisecond)
			progress(ops.Changes{Changed: changed})
		}
		assert.Equal(t, "discarded 200 of 500\ndiscarded 400 of 500\n", stderr.String())
	})
}
