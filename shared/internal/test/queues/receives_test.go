package queues_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
)

func TestLongWaitsDoNotUseUpReceives(t *testing.T) {
	for name, source := range map[string]string{"FIFO": fifo, "ordered Kafka": orderedKafka} {
		for _, wait := range []time.Duration{3 * 24 * time.Hour, 6 * 24 * time.Hour} {
			t.Run(name+"/"+wait.String(), func(t *testing.T) {
				var handled []string
				f := start(t, source+", batch_size: 2, retry: {max_outage: 0s}", func(m raw) error {
					if m.Raw == "head" && m.Attempt < 3 {
						return consumer.RetryAfter(wait, errors.New("not yet"))
					}
					handled = append(handled, m.Raw)
					return nil
				})
				f.publish("k", "head", "follower")
				assert.Empty(t, f.drain())
				assert.Equal(t, []string{"head", "follower"}, handled)
			})
		}
	}
}

// On a standard queue, a long wait goes on as a new message, so it needs no allowance.
func TestLongWaitOnAStandardQueue(t *testing.T) {
	runs := 0
	f := start(t, "retry: {attempts: 2, max_outage: 0s}", func(m raw) error {
		if runs++; m.Attempt == 1 {
			return consumer.RetryAfter(12*24*time.Hour, errors.New("not yet"))
		}
		return nil
	})
	f.publish("", "only")
	assert.Empty(t, f.drain())
	assert.Equal(t, 2, runs)
}
