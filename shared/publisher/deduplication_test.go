package publisher

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/settings"
)

func TestAFIFOQueueDropsARepeatedDeduplicationID(t *testing.T) {
	w := newWorld(t, fifo)
	m := Message{Body: "x", Key: "k", DeduplicationID: "order-1"}
	for _, r := range append(w.send(t, m, m), w.send(t, m, Message{Body: "x", Key: "k", DeduplicationID: "order-2"})...) {
		require.NoError(t, r.Err)
	}
	assert.Equal(t, 2, w.count("c.fifo"))
}

func TestOnlyAFIFOTopicTakesADeduplicationID(t *testing.T) {
	m := Message{Body: "x", Key: "k", DeduplicationID: "order-1"}
	stub, _, err := publishTo(t, "t.fifo", settings.Intake{}, m)
	require.NoError(t, err)
	assert.Equal(t, "order-1", stub.last("MessageDeduplicationId"))
	_, _, err = publishTo(t, "t", settings.Intake{}, m)
	require.ErrorContains(t, err, "only a FIFO queue or topic")
}

func TestADeduplicationIDThatCannotWorkIsRefused(t *testing.T) {
	for _, c := range []struct{ settings, id, says string }{
		{"", "a", "only a FIFO queue or topic"},
		{fifo, "a b", "without spaces"},
		{fifo, strings.Repeat("a", 129), "1 to 128"},
		{fifo + ", max_length: 1, on_overflow: dead-letter", "a", "would become a letter"},
	} {
		w := newWorld(t, c.settings)
		_, err := w.Send(t.Context(), "c", Message{Body: "x", Key: "k", DeduplicationID: c.id})
		require.ErrorAs(t, err, new(*InvalidError))
		require.ErrorContains(t, err, c.says)
		assert.Empty(t, w.calls)
	}
}

func TestSendSaysWhenAMessageOverflowed(t *testing.T) {
	w := newWorld(t, "max_length: 1, on_overflow: dead-letter")
	for _, overflowed := range []bool{false, true} {
		result, err := w.Send(t.Context(), "c", Message{Body: "x"})
		require.NoError(t, err)
		assert.Equal(t, overflowed, result.DeadLettered)
	}
}
