package consumer_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/message"
)

func TestFailureStopsOnlyItsGroup(t *testing.T) {
	w := newWorld(t, fifo, failing(errBoom, "A1"))
	ids := w.send("A1", "B1", "A2", "B2")
	assert.ElementsMatch(t, []string{ids[0], ids[2]}, w.step())
	assert.Equal(t, []string{"A1"}, w.order("A"))
	assert.Equal(t, []string{"B1", "B2"}, w.order("B"))
}

func TestFollowerGetsItsOwnAttempts(t *testing.T) {
	w := newWorld(t, fifo, func(_ context.Context, m raw) error {
		if m.Raw == "A1" || m.Attempt < 3 {
			return errBoom
		}
		return nil
	})
	start := w.Now()
	w.send("A1", "A2")
	w.drain()
	assert.Equal(t, strings.Fields("A1 A1 A1 A2 A2 A2"), w.order("A"))
	assert.Equal(t, []int{1, 2, 3}, w.attempts("A2"))
	w.requireHandled("A2")
	assert.Equal(t, "A1", w.onlyLetter().Message.Body)
	assert.Equal(t, 6*time.Second, w.runsOf("A2")[2].at.Sub(start), "a follower must not stretch the backoff")
}

func TestFollowerWaitsUntilTheLetterIsDurable(t *testing.T) {
	w := newWorld(t, fifo, failing(consumer.Permanent(errBoom), "A1"))
	w.outage(time.Minute, toDLQ)
	ids := w.send("A1", "A2")
	assert.Equal(t, ids, w.step())
	assert.Equal(t, []string{"A1"}, w.order("A"))
	w.drain()
	assert.Equal(t, []string{"A1", "A2"}, w.order("A"))
	assert.Equal(t, 1, w.onlyLetter().Attempts)
}

func TestNothingLeavesAFIFOQueueUnfinished(t *testing.T) {
	w := crashing(t, fifo+", retry: {backoff: {fixed: 1h}}", "A1")
	w.send("A1", "A2")
	w.drain()
	assert.IsNonDecreasing(t, w.order("A"))
	assert.Equal(t, []string{"A1", "A2"}, slices.Compact(w.order("A")))
	w.requireHandled("A2")
	assert.Equal(t, "A1", w.onlyLetter().Message.Body)
	assert.NotEmpty(t, w.Calls())
	for _, call := range w.Calls() {
		assert.NotContains(t, call.Queue, "-retry")
	}
}

func TestEqualLettersAreNotDeduplicated(t *testing.T) {
	w := newWorld(t, fifo, failing(consumer.Permanent(errBoom), "A"))
	w.send("A", "A", "A")
	w.drain()
	assert.Len(t, w.letters(), 3)
}

func TestOrderSurvivesAFailedBackoffCall(t *testing.T) {
	w := newWorld(t, fifo, failing(errBoom, "A1"))
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		if c.Action == "ChangeMessageVisibilityBatch" {
			return fakesqs.Fault{FailEntries: []string{c.Entries[0].ID}}
		}
		return fakesqs.Fault{}
	}
	w.send("A1", "A2")
	w.drain()
	assert.Equal(t, strings.Fields("A1 A1 A1 A2"), w.order("A"))
}

func TestGroupIDOnAStandardQueueImpliesNoOrder(t *testing.T) {
	w := newWorld(t, "", failing(errBoom, "first"))
	id := w.sendMessage(message.Message{Body: "first", Key: "tenant-1"})
	w.sendMessage(message.Message{Body: "second", Key: "tenant-1"})
	assert.Equal(t, []string{id}, w.step())
	w.requireHandled("second")
	w.drain()
	assert.Equal(t, "tenant-1", w.onlyLetter().Message.Key)
}
