package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/plan"
)

func TestRetriesComeInBatchesOfTheSizeThatIsSet(t *testing.T) {
	usual := consumer(t).Retry.MaxReceiveCount
	for settings, want := range map[string]plan.Mapping{
		"batch_size: 500":                          {BatchSize: 500, Window: time.Second},
		"batch_size: 5000; batch_window: 1m":       {BatchSize: 1000, Window: 10 * time.Second},
		"batch_size: 500; retry: {batch_size: 10}": {BatchSize: 10},
	} {
		c := consumer(t, strings.Split(settings, "; ")...)
		want.MaxConcurrency = c.RetryMapping.MaxConcurrency
		assert.Equal(t, want, c.RetryMapping, settings)
		assert.Equal(t, usual, c.Retry.MaxReceiveCount, settings)
	}
	assert.Equal(t, 10, consumer(t, anyKafka, "batch_size: 500").RetryMapping.BatchSize, "a FIFO queue allows no more")
}
