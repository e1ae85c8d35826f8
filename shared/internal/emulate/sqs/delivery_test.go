package sqs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

func TestChangedVisibilityLastsOneReceive(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	w.send(q, "a")
	require.NoError(t, w.hide(q, w.one(q), 100))
	next, ok := w.server.NextChange()
	assert.True(t, ok)
	assert.Equal(t, w.now.Add(100*time.Second), next)

	w.now = next.Add(-time.Millisecond)
	assert.Empty(t, w.bodies(q))
	w.now = next
	_, ok = w.server.NextChange()
	assert.False(t, ok)
	assert.Equal(t, "2", w.one(q).Attributes["ApproximateReceiveCount"])
	w.pass(30 * time.Second)
	require.NoError(t, w.hide(q, w.one(q), 0))
	assert.Equal(t, "a", w.bodies(q))
}

func TestTwelveHoursCountFromTheReceive(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	w.send(q, "a")
	m := w.one(q)
	w.pass(2 * time.Second)
	assert.Equal(t, "InvalidParameterValue", code(w.hide(q, m, 43_199)))
	require.NoError(t, w.hide(q, m, 43_198))
	w.pass(12 * time.Hour)
	assert.Equal(t, "MessageNotInflight", code(w.hide(q, m, 1)))
}

func TestOldReceiptHandles(t *testing.T) {
	w := newWorld(t)
	standard, fifo := w.queue("q"), w.queue("q.fifo")
	w.send(standard, "a")
	w.send(fifo, "a")
	stale, expired := w.one(standard), w.one(fifo)
	w.pass(30 * time.Second)
	assert.Equal(t, "InvalidParameterValue", code(w.remove(fifo, expired)))
	assert.Equal(t, "ReceiptHandleIsInvalid", code(w.remove(fifo, stale)))

	latest := w.one(standard)
	require.NoError(t, w.remove(standard, stale))
	require.Error(t, w.hide(standard, stale, 0))
	assert.Equal(t, "0 1 0", w.depths(standard))
	require.NoError(t, w.remove(standard, latest))
	require.NoError(t, w.remove(standard, latest))
	assert.Equal(t, "0 0 0", w.depths(standard))
}

func TestDelayAndRetention(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q", "DelaySeconds", "5", "MessageRetentionPeriod", "60")
	w.send(q, "early")
	_, err := w.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: q, MessageBody: aws.String("late"), DelaySeconds: 50})
	require.NoError(t, err)
	assert.Equal(t, "0 0 2", w.depths(q))
	w.pass(49 * time.Second)
	assert.Equal(t, "early", w.bodies(q))
	w.pass(time.Second)
	assert.Equal(t, "1 1 0", w.depths(q))
	w.pass(10 * time.Second)
	assert.Equal(t, "0 0 0", w.depths(q))
}

func TestFIFOGroupWaitsForAllItHasInFlight(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q.fifo")
	w.send(q, "A1", "B1", "A2", "B2", "A3")
	first := w.receive(q, 2)
	assert.Equal(t, "B1 B2", w.bodies(q))
	require.NoError(t, w.hide(q, first[1], 0))
	assert.Empty(t, w.bodies(q), "A2 must not pass A1")
	require.NoError(t, w.hide(q, first[0], 0))
	assert.Equal(t, "A1 A2 A3", w.bodies(q))
}

func TestGroupOnStandardQueueBlocksNothing(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	for range 2 {
		_, err := w.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: q, MessageBody: aws.String("a"), MessageGroupId: aws.String("tenant")})
		require.NoError(t, err)
		assert.Equal(t, "tenant", w.one(q).Attributes["MessageGroupId"])
	}
}

func TestDeduplicationOutlivesTheMessage(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q.fifo", "ContentBasedDeduplication", "true")
	send := func(group string) string {
		out, err := w.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: q, MessageBody: aws.String("a"), MessageGroupId: &group})
		require.NoError(t, err)
		return *out.MessageId
	}
	id := send("one")
	require.NoError(t, w.remove(q, w.one(q)))
	w.pass(5*time.Minute - time.Second)
	assert.Equal(t, id, send("another"))
	assert.Empty(t, w.bodies(q))
	w.pass(time.Second)
	assert.NotEqual(t, id, send("one"))
	assert.Equal(t, "a", w.bodies(q))
}

func TestRedrive(t *testing.T) {
	for suffix, leftAtTheEnd := range map[string]string{"": "0 0 0", ".fifo": "1 0 0"} {
		w := newWorld(t)
		dlq := w.queue("dlq"+suffix, "MessageRetentionPeriod", "60")
		q := w.queue("q"+suffix, "RedrivePolicy", redriveTo("dlq"+suffix, 1))
		w.send(q, "A1")
		before := w.one(q)
		w.pass(30 * time.Second)
		w.send(q, "A2")
		assert.Equal(t, "A2", w.bodies(q))

		after := w.one(dlq)
		assert.Equal(t, before.MessageId, after.MessageId)
		assert.Equal(t, "2", after.Attributes["ApproximateReceiveCount"])
		assert.Equal(t, fakesqs.ARN("q"+suffix), after.Attributes["DeadLetterQueueSourceArn"])
		assert.NotContains(t, before.Attributes, "DeadLetterQueueSourceArn")
		if suffix != "" {
			assert.Equal(t, *after.MessageId, after.Attributes["MessageDeduplicationId"])
		}
		w.pass(30 * time.Second)
		assert.Equal(t, leftAtTheEnd, w.depths(dlq), "only a FIFO message's age restarts")
	}
}

func TestLongPollWakesForASendAndForAHiddenMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{TB: t, Client: fakesqs.New(fakesqs.Options{}).Client()}
		q := w.queue("q", "ReceiveMessageWaitTimeSeconds", "20", "VisibilityTimeout", "4")
		start := time.Now()
		time.AfterFunc(3*time.Second, func() { w.send(q, "a") })
		w.one(q)
		assert.Equal(t, 3*time.Second, time.Since(start))
		m := w.one(q)
		assert.Equal(t, 7*time.Second, time.Since(start))
		require.NoError(t, w.remove(q, m))
		assert.Empty(t, w.bodies(q))
		assert.Equal(t, 27*time.Second, time.Since(start))
	})
}

func TestSeededIDsRepeat(t *testing.T) {
	firstID := func(seed byte) string {
		w := &world{TB: t, Client: fakesqs.New(fakesqs.Options{Rand: rand.NewChaCha8([32]byte{seed})}).Client()}
		q := w.queue("q")
		w.send(q, "a")
		return *w.one(q).MessageId
	}
	first, again, other := firstID(1), firstID(1), firstID(2)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)
}

// Whatever is received, hidden and deleted, a receive gives the front of a group.
func TestFIFOOrderHoldsUnderRandomUse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := newWorld(t)
	q := w.queue("q.fifo", "VisibilityTimeout", "3")
	left := map[byte][]string{}
	for i := range 200 {
		body := fmt.Sprint(string("ABCD"[random.IntN(4)]), i)
		w.send(q, body)
		left[body[0]] = append(left[body[0]], body)
	}
	for ; w.depths(q) != "0 0 0"; w.pass(time.Second) {
		at := map[byte]int{}
		for _, m := range w.receive(q, 1+random.Int32N(10)) {
			group := (*m.Body)[0]
			require.Equal(t, left[group][at[group]], *m.Body)
			if random.IntN(3) == 0 {
				require.NoError(t, w.hide(q, m, random.Int32N(6)))
				at[group]++
				continue
			}
			require.NoError(t, w.remove(q, m))
			left[group] = slices.Delete(left[group], at[group], at[group]+1)
		}
	}
	assert.Empty(t, slices.Concat(left['A'], left['B'], left['C'], left['D']))
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		fault        fakesqs.Fault
		code, stored string
		failed       int
	}{
		{fakesqs.Fault{}, "<nil>", "a b", 0},
		{fakesqs.Fault{Fail: true}, "InternalError", "", 0},
		{fakesqs.Fault{Throttle: true}, "RequestThrottled", "", 0},
		{fakesqs.Fault{LoseReply: true}, "InternalError", "a b", 0},
		{fakesqs.Fault{FailEntries: []string{"0"}}, "<nil>", "b", 1},
	} {
		w := newWorld(t)
		q := w.queue("q")
		var seen []fakesqs.Call
		w.server.SetHook(func(call fakesqs.Call) fakesqs.Fault {
			assert.NotNil(t, call.Context)
			call.Context = nil
			seen = append(seen, call)
			return c.fault
		})
		out, err := w.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: q, Entries: entries("a", "b")})
		w.server.SetHook(nil)
		assert.Equal(t, c.code, code(err))
		if err == nil {
			assert.Len(t, out.Failed, c.failed)
		}
		assert.Equal(t, c.stored, w.bodies(q))
		assert.Equal(t, []fakesqs.Call{{Action: "SendMessageBatch", Queue: "q", Entries: []fakesqs.Entry{{ID: "0", Body: "a"}, {ID: "1", Body: "b"}}}}, seen)
	}
}

// The time should not grow with the backlog.
func BenchmarkReceiveBehindBacklog(b *testing.B) {
	for _, backlog := range []int{100, 200_000} {
		b.Run(fmt.Sprint(backlog), func(b *testing.B) {
			w := newWorld(b)
			q := w.queue("q", "VisibilityTimeout", "0")
			ten := entries(slices.Repeat([]string{"a"}, 10)...)
			for range backlog / 10 {
				_, err := w.SendMessageBatch(b.Context(), &sqs.SendMessageBatchInput{QueueUrl: q, Entries: ten})
				require.NoError(b, err)
			}
			var got []types.Message
			for b.Loop() {
				got = w.receive(q, 10)
			}
			require.Len(b, got, 10)
		})
	}
}
