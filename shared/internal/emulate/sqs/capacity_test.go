package sqs_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

func TestUpdateResetsAnOmittedMaximumMessageSize(t *testing.T) {
	w := newWorld(t)
	url, large := w.queue("q"), strings.Repeat("x", 256<<10+1)
	w.send(url, large)

	require.NoError(t, w.server.UpdateQueue(t.Context(), "q", map[string]string{"VisibilityTimeout": "5"}))
	w.send(url, large[1:])
	_, err := w.SendMessage(t.Context(), &input{QueueUrl: url, MessageBody: &large})
	assert.Equal(t, invalid, code(err))
	require.ErrorContains(t, err, "shorter than 262144 bytes")
	out, err := w.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: url, Entries: entries(large, large[1:], large[1:])})
	require.NoError(t, err, "the queue's limit is for each message, not for the batch")
	require.Len(t, out.Failed, 1)
	assert.Equal(t, []any{"0", invalid, true}, []any{*out.Failed[0].Id, *out.Failed[0].Code, out.Failed[0].SenderFault})

	require.NoError(t, w.server.UpdateQueue(t.Context(), "q", map[string]string{"MaximumMessageSize": "1048576"}))
	w.send(url, large)
}

func TestInFlightLimit(t *testing.T) {
	for name, shortPoll := range map[string]string{"q": "OverLimit", "q.fifo": accepted} {
		synctest.Test(t, func(t *testing.T) {
			w := newLimitedWorld(t, fakesqs.Limits{InFlight: 2})
			url := w.queue(name)
			w.send(url, "a", "b", "c")
			taken := w.receive(url, 10)
			require.Len(t, taken, 2)
			_, ready := w.server.Contents(name)
			assert.False(t, ready)

			_, err := w.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url})
			assert.Equal(t, shortPoll, code(err), name)
			longPoll := &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 20}
			out, err := w.ReceiveMessage(t.Context(), longPoll)
			require.NoError(t, err)
			assert.Empty(t, out.Messages)

			start := time.Now()
			time.AfterFunc(time.Second, func() { assert.NoError(t, w.remove(url, taken[0])) })
			out, err = w.ReceiveMessage(t.Context(), longPoll)
			synctest.Wait() // the delete must return before the test ends
			require.NoError(t, err)
			assert.Len(t, out.Messages, 1)
			assert.Equal(t, time.Second, time.Since(start), "a delete ends the wait")
			assert.Equal(t, 2, w.server.PeakInFlight(name))
		})
	}
}

func TestFIFOLooksAheadOnlySoFar(t *testing.T) {
	w := newLimitedWorld(t, fakesqs.Limits{LookAhead: 3})
	url := w.queue("q.fifo")
	w.send(url, "a1", "a2", "a3", "b1", "b2")
	head := w.one(url)
	assert.Empty(t, w.bodies(url), "group b is free, but out of sight")
	require.NoError(t, w.remove(url, head))
	assert.Equal(t, "a2 a3 b1", w.bodies(url))

	_, err := w.PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: url})
	require.NoError(t, err)
	w.send(url, "c1", "d1", "e1", "f1")
	assert.Equal(t, "c1 d1 e1", w.bodies(url))
}
