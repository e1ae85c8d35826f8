package consumer_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	longDelays = "long_delays: true"
	day        = 24 * time.Hour
)

func (w *world) sendTimed(body, attribute string, in time.Duration) time.Time {
	w.t.Helper()
	at := w.Now().Add(in)
	w.sendMessage(message.Message{Body: body, Attributes: message.Attributes{{Name: attribute, Value: at.Format(time.RFC3339Nano)}}})
	return at
}

func TestRocketMQsLadderRunsToItsEnd(t *testing.T) {
	const ladder = "10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h"
	for _, source := range []string{"", fifo + ", batch_size: 1, ", kafka("") + ", ", kafka("ordered: false") + ", "} {
		w := newWorld(t, source+"retry: {backoff: {levels: "+ladder+"}}", failing(errBoom, "m"))
		w.send("m")
		w.drain()
		waits := w.waits("m")
		require.Len(t, waits, 16, source)
		for i, level := range strings.Fields(ladder) {
			want, err := time.ParseDuration(level)
			require.NoError(t, err)
			assert.WithinRange(t, time.Time{}.Add(waits[i]), time.Time{}.Add(want), time.Time{}.Add(want+5*time.Second), source)
		}
		l := w.onlyLetter()
		assert.Equal(t, []any{letter.Exhausted, 17}, []any{l.Reason, l.Attempts})
	}
}

// This shows that the tests of long delays and ladders run under Lambda's limit.
func TestLambdaCutsAChainThatAPlainClientMakes(t *testing.T) {
	var w *world
	w = newWorld(t, "", func(ctx context.Context, m raw) error {
		_, err := w.SQSClient().SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &w.Settings.Queues.Source.URL, MessageBody: &m.Raw})
		return err
	})
	w.send("again")
	w.drain()
	assert.Len(t, w.runs, memstack.MaxHops)
	assert.Equal(t, letter.Redriven, w.onlyLetter().Reason)
}

func TestARequeuedMessageOutlivesTheLoopLimit(t *testing.T) {
	w := newWorld(t, "retry: {attempts: 1, on_exhausted: requeue, max_age: 6h}", failing(errBoom, "m"))
	w.send("m")
	w.drain()
	assert.Greater(t, len(w.runs), 2*memstack.MaxHops)
	assert.Equal(t, letter.Exhausted, w.onlyLetter().Reason)
}

func TestALongWaitIsNotHeldInFlight(t *testing.T) {
	w := newWorld(t, longDelays, failing(nil))
	w.sendTimed("m", message.AttributeNotBefore, 5*time.Hour)
	require.NoError(t, w.RunFor(t.Context(), 2*time.Hour))
	waiting, _ := w.SQS.Contents(settings.QueueNameOf(w.Settings.Queues.Timer.ARN))
	assert.Equal(t, 1, waiting)
	for _, call := range w.Calls() {
		assert.NotEqual(t, "ChangeMessageVisibilityBatch", call.Action)
	}
}

func TestADelayOnAFIFOQueueHoldsItsGroupAndIsNotEarly(t *testing.T) {
	w := newWorld(t, fifo, failing(nil))
	due := w.Now().Add(3 * time.Second)
	w.sendMessage(message.Message{Body: "A1", Key: "A", Attributes: message.Attributes{{Name: message.AttributeNotBefore, Value: due.Format(time.RFC3339)}}})
	w.send("A2")
	w.drain()
	assert.Equal(t, []string{"A1", "A2"}, w.order("A"))
	assert.WithinDuration(t, due, w.runsOf("A1")[0].at, 0)
}

func TestATimeThatCannotBeHonouredIsALetterThatSaysWhy(t *testing.T) {
	for value, want := range map[string]string{"tomorrow": "not an RFC 3339 time", "9999-01-01T00:00:00Z": "longer than this consumer can keep"} {
		w := newWorld(t, longDelays, failing(nil))
		w.sendMessage(message.Message{Body: "m", Attributes: message.Attributes{{Name: message.AttributeNotBefore, Value: value}}})
		w.drain()
		l := w.onlyLetter()
		assert.Equal(t, letter.Malformed, l.Reason)
		assert.Contains(t, l.Error, want)
		assert.Empty(t, w.runs)
	}
}

func TestAnExpiredMessageIsNotRun(t *testing.T) {
	for _, source := range []string{"", kafka("") + ", "} {
		w := newWorld(t, source+"ttl: 1h", failing(nil))
		w.send("old")
		w.Advance(time.Hour)
		w.sendTimed("brief", message.AttributeExpiresAt, time.Minute)
		w.sendTimed("lasting", message.AttributeExpiresAt, 2*time.Minute)
		w.Advance(time.Minute)
		w.drain()
		assert.Equal(t, []string{"lasting"}, w.order(""))
		require.Len(t, w.letters(), 2)
		for _, l := range w.letters() {
			assert.Equal(t, []any{letter.Expired, 0}, []any{l.Reason, l.Attempts})
		}
	}
}

func TestATimeToLiveEndsABackoff(t *testing.T) {
	w := newWorld(t, "retry: {backoff: {fixed: 10m}}", failing(errBoom, "m"))
	expires := w.sendTimed("m", message.AttributeExpiresAt, time.Minute)
	w.drain()
	l := w.onlyLetter()
	assert.Equal(t, []any{letter.Expired, 1}, []any{l.Reason, l.Attempts})
	assert.WithinDuration(t, expires, l.FailedAt, 0)
}

func TestAConsumersTimeToLiveStartsWhenAMessageFallsDue(t *testing.T) {
	w := newWorld(t, longDelays+", ttl: 1m", failing(nil))
	w.sendTimed("m", message.AttributeNotBefore, time.Hour)
	w.drain()
	w.requireHandled("m")
}

func TestAReplayDoesNotExpireAgain(t *testing.T) {
	w := newWorld(t, "ttl: 1m", failing(nil))
	w.sendTimed("m", message.AttributeExpiresAt, -time.Second)
	w.drain()
	w.Advance(day)
	replay := handoff.Envelope{Replay: 1, Born: w.Now(), Message: w.onlyLetter().Message}
	require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{replay}, w.Now())[0])
	w.drain()
	w.requireHandled("m")
	assert.Len(t, w.Rows("outcomes"), 1)
}

func TestATimerThatCannotSendLosesNothing(t *testing.T) {
	for outage, handled := range map[time.Duration]bool{time.Hour: true, 2 * day: false} {
		t.Run(fmt.Sprint(outage), func(t *testing.T) {
			w := newWorld(t, longDelays, failing(nil))
			w.sendTimed("m", message.AttributeNotBefore, 12*time.Hour)
			require.NoError(t, w.RunFor(t.Context(), time.Minute))
			w.outage(outage, func(c memstack.Call) bool { return strings.HasSuffix(c.Queue, "-timer") })
			w.drain()
			if handled {
				w.requireHandled("m")
				return
			}
			l := w.onlyLetter()
			assert.Equal(t, []any{letter.Redriven, "m"}, []any{l.Reason, l.Message.Body})
		})
	}
}

func TestEachPriorityRetriesOnItsOwnQueue(t *testing.T) {
	w := newWorld(t, "priorities: {urgent: 5, normal: 2}", failing(errBoom, "m"))
	_, err := w.Send(w.Settings.Queues.Levels["urgent"], message.Message{Body: "m"})
	require.NoError(t, err)
	w.drain()
	waits := w.waits("m")
	require.Len(t, waits, 2)
	assert.Less(t, waits[1], 5*time.Second, "the backoff was set, and the visibility timeout not waited out")
	assert.Equal(t, w.Settings.Queues.Levels["urgent"].ARN, w.onlyLetter().Message.Origin.ARN)
}
