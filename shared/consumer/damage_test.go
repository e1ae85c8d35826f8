package consumer_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

func TestABadAttributeFailsOnlyItsRecord(t *testing.T) {
	for _, bad := range []string{`"!!"`, `7`, `{}`} {
		w := newWorld(t, "", failing(nil))
		w.send("before")
		w.sendMessage(message.Message{Body: "damaged", Attributes: message.Attributes{{Name: "blob", Type: "Binary", Value: "abc"}}})
		w.send("after")
		p := w.SourcePoller()
		p.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
			return w.Invoke(ctx, bytes.Replace(payload, []byte(`"YWJj"`), []byte(bad), 1))
		}
		require.NoError(t, w.Drain(t.Context(), p, w.DLQPoller()))

		assert.ElementsMatch(t, []string{"before", "after"}, w.order(""))
		l := w.onlyLetter()
		assert.Equal(t, []any{letter.Malformed, "damaged"}, []any{l.Reason, l.Message.Body})
		assert.Contains(t, l.Error, `attribute "blob"`)
		kept, _ := l.Message.Attributes.Get("blob")
		assert.Contains(t, kept, `"binaryValue":`+bad)
	}
}

// failedKafkaBatch returns an event whose batch this process had to fail, after handling A1.
func failedKafkaBatch(t *testing.T) (w *world, event []byte) {
	w = newWorld(t, kafka(""), failing(errBoom, "B1"))
	w.outage(time.Second, toRetry)
	w.send("A1", "B1")
	_, err := w.BrokerPoller(func(ctx context.Context, payload []byte) ([]byte, error) {
		event = payload
		return w.Invoke(ctx, payload)
	}).Step(t.Context())
	require.Error(t, err)
	w.Advance(time.Second)
	return w, event
}

func TestAnotherPartitionsBatchDoesNotEraseProgress(t *testing.T) {
	w, event := failedKafkaBatch(t)
	other := `{"eventSource":"aws:kafka","records":{"t-9":[{"topic":"t","partition":9,"offset":0,"value":"eA=="}]}}`
	for _, payload := range [][]byte{[]byte(other), event} {
		_, err := w.Invoke(t.Context(), payload)
		require.NoError(t, err)
	}
	assert.Len(t, w.runsOf("A1"), 1)
}

func TestStaleProgressDoesNotSkipRewoundRecords(t *testing.T) {
	w, event := failedKafkaBatch(t)
	_, err := w.NewSandbox().Invoke(t.Context(), event) // another process commits the batch
	require.NoError(t, err)
	w.Advance(5 * time.Minute)
	_, err = w.Invoke(t.Context(), event)
	require.NoError(t, err)
	assert.Len(t, w.runsOf("A1"), 3)
}
