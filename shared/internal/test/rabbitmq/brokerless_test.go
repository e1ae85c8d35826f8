package rabbitmq_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/local"
)

// TestWithNoBroker plays Lambda's part by direct invocation.
func TestWithNoBroker(t *testing.T) {
	t.Parallel()
	start(t, "testdata/brokerless.yaml", nil).together(t, tests{
		"failed hand-off":    failedHandOff,
		"samples":            samples,
		"crash, unmarked":    func(t *testing.T, w *world) { crash(t, w, "unmarked", false) },
		"crash, redelivered": func(t *testing.T, w *world) { crash(t, w, "redelivered", true) },
	})
}

func eventOf(t *testing.T, redelivered bool, bodies ...[]byte) []byte {
	var messages []map[string]any
	for _, body := range bodies {
		messages = append(messages, map[string]any{"data": body, "redelivered": redelivered})
	}
	event, err := json.Marshal(map[string]any{"eventSource": "aws:rmq", "rmqMessagesByQueue": map[string]any{"q::/": messages}})
	require.NoError(t, err)
	return event
}

func (w *world) acknowledges(t *testing.T, consumer string, event []byte) bool {
	answer, err := w.stage.Invoke(t.Context(), consumer, event)
	require.NoError(t, err)
	return !answer.Failed
}

func samples(t *testing.T, w *world) {
	const consumer = "samples"
	ours, err := os.ReadFile("../../../../events/rabbitmq-drill.json")
	require.NoError(t, err)
	twin, body := drill("permanent")
	for _, event := range [][]byte{ours, testtool.LambdaSample(t, "rabbitmq-event.json"), eventOf(t, false, body, body)} {
		require.True(t, w.acknowledges(t, consumer, event))
	}

	assert.Equal(t, letter.Exhausted, w.letter(t, consumer, `"r2"`, 0).Reason)
	assert.Equal(t, letter.Rejected, w.letter(t, consumer, `"r3"`, 0).Reason)
	assert.Equal(t, map[string]int{"r1": 1}, w.handled(t, consumer))
	theirs := w.letter(t, consumer, "CZrmf0Gw8Ov4bqLQxD4E", 0)
	assert.Equal(t, letter.Malformed, theirs.Reason, "it is not a drill")
	assert.Contains(t, theirs.Message.Origin.RabbitMQ.Properties, `"timestamp":"Jan 1, 1970, 12:33:41 AM"`)
	eventually(t, func(c *assert.CollectT) { assert.Len(c, w.letters(t, consumer, twin), 2) })

	receipts, err := w.stage.Send(t.Context(), consumer, []ops.Outgoing{{Body: "x"}})
	require.NoError(t, err)
	assert.ErrorContains(t, receipts[0].Err, "--rabbitmq")
}

func failedHandOff(t *testing.T, w *world) {
	const consumer = "cut-off"
	cutOff := func(queues string) {
		w.stack.SetHook(func(call local.Call) error {
			if strings.Contains(call.Resource, consumer+queues) && call.Action == "sqs:SendMessage" {
				return errors.New("SQS is down")
			}
			return nil
		})
	}
	id, body := drill("permanent")
	cutOff("-")
	assert.False(t, w.acknowledges(t, consumer, eventOf(t, false, body)), "it is in neither queue")
	cutOff("-dlq")
	assert.True(t, w.acknowledges(t, consumer, eventOf(t, false, body)), "the retry queue can keep it")
	w.stack.SetHook(nil)
	assert.Equal(t, letter.Rejected, w.letter(t, consumer, id, 0).Reason)
}

// crash has the fatal batch meet a warm process, which has set no marker.
func crash(t *testing.T, w *world, consumer string, marksRetries bool) {
	_, warming := drill("ok")
	require.True(t, w.acknowledges(t, consumer, eventOf(t, false, warming)))
	before, first := drill("ok")
	culprit, second := drill("crash")
	after, third := drill("ok")
	for delivery := 1; !w.acknowledges(t, consumer, eventOf(t, marksRetries && delivery > 1, first, second, third)); delivery++ {
		require.Less(t, delivery, 3, "the batch still fails")
	}

	assert.Equal(t, letter.Crashed, w.letter(t, consumer, culprit, 0).Reason)
	eventually(t, func(c *assert.CollectT) {
		depths, err := w.stage.Depths(t.Context(), consumer)
		require.NoError(c, err)
		assert.Zero(c, depths.Retrying+depths.DLQ)
	})
	assert.Len(t, w.letters(t, consumer, ""), 1, "a neighbour was charged")
	assert.Positive(t, w.handled(t, consumer)[before])
	assert.Positive(t, w.handled(t, consumer)[after])
}
