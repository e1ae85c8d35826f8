package queues_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

var large = strings.Repeat("x", 300<<10)

func TestRefusedEnvelopesAndLettersAreSpilledInOrder(t *testing.T) {
	var order []string
	f := start(t, orderedKafka, func(m raw) error {
		if order = append(order, m.Raw[:1]); m.Raw[0] == 'a' {
			return errors.New("no")
		}
		return nil
	})
	f.shrink(f.Settings.Queues.Retry, f.Settings.Queues.DLQ)
	f.publish("k", "a"+large, "b", "c"+large, "d")
	letters := f.drain()
	require.Len(t, letters, 1)
	assert.True(t, letters[0].Message.Body == "a"+large, "the letter has the whole body")
	assert.Equal(t, []string{"a", "a", "a", "b", "c", "d"}, order)
	assert.Len(t, f.Bucket.Objects(settings.SpillsPrefix), 2, "small messages are not spilled")
}

func TestTimerSpillsWhatAQueueRefuses(t *testing.T) {
	var bodies []string
	f := start(t, "retry: {attempts: 2, backoff: {fixed: 1h}}", func(m raw) error {
		if bodies = append(bodies, m.Raw); m.Attempt == 1 {
			return errors.New("no")
		}
		return nil
	})
	f.publish("", large)
	require.NoError(t, f.RunFor(t.Context(), time.Minute))
	require.Empty(t, f.Bucket.Objects(settings.SpillsPrefix))
	f.shrink(f.Settings.Queues.Retry, f.Settings.Queues.Timer)
	assert.Zero(t, len(f.drain()))
	require.Equal(t, 2, len(bodies))
	assert.True(t, bodies[1] == large, "the retry has the whole body")
}
