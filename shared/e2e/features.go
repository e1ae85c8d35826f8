package e2e

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/internal/test/testtool"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// RunFeatures tests delay, expiry, overflow, priority, topics, dead-letter handlers, the publish
// function and the orders example. The target must be the stage named local, as returned by
// Local. Call RunFeatures only once for each target. It may run concurrently with Run.
func RunFeatures(t *testing.T, target Target) {
	t.Helper()
	of := func(consumer string, feature func(*trial)) func(*testing.T) {
		return func(t *testing.T) { feature(on(t, target, consumer)) }
	}
	testtool.Together(t, map[string]func(*testing.T){
		"publish to SQS":   of("drill", publishes),
		"publish to FIFO":  of("drill-fifo", publishes),
		"publish to Kafka": of("drill-kafka", publishes),
		"bad requests":     of("drill", badRequests),
		"delay":            of("drill", delay),
		"timer":            of("drill", timer),
		"overflow refused": of("drill-full", overflowRefused),
		"orders":           of("orders", orders),
		// These tests run one at a time, because they share consumers and most of them pause one.
		"in turn": func(t *testing.T) {
			t.Run("overflow to a dead-letter handler", of("drill-limited", overflowDeadLettered))
			t.Run("priority", of("drill-priority", priority))
			t.Run("ttl", of("drill-priority", expiry))
			t.Run("topic", of("drill-limited", fanOut))
		},
	})
}

// publishes sends messages through the publish function, and checks that the consumer sees
// the ID that the function returned.
func publishes(t *trial) {
	key := ""
	if t.source.Ordered {
		key = rand.Text()
	}
	handled := t.publish(t.drill(probe{Do: "ok", group: key}), request{})
	rejected := t.drill(probe{Do: "permanent", group: key, attributes: message.Attributes{{Name: "tenant"}}})
	t.publish(rejected, request{"attributes": map[string]string{"tenant": "é"}})
	t.expect(func(v checker) {
		v.handled(1, handled)
		tenant, _ := v.archived(rejected, letter.Rejected, 1).Message.Attributes.Get("tenant")
		assert.Equal(v, "é", tenant)
	})
}

func badRequests(t *trial) {
	for _, c := range []struct {
		request
		status int
		says   string
	}{
		{request{}, http.StatusBadRequest, "message is missing"},
		{request{"message": "m", "dealy": "1s"}, http.StatusBadRequest, "dealy"},
		{request{"message": "m", "consumer": "nobody"}, http.StatusNotFound, "nobody"},
		{request{"message": "m", "consumer": "drill-fifo", "key": "k", "delay": "3s"}, http.StatusBadRequest, "delay"},
		{request{"message": strings.Repeat("x", sqsio.MaxBytes+1)}, http.StatusRequestEntityTooLarge, "bytes"},
	} {
		a := t.post(c.request)
		assert.Equal(t, c.status, a.status, a.Error)
		assert.Contains(t, a.Error, c.says)
	}
}

func notBefore(at time.Time) message.Attributes {
	return message.Attributes{{Name: message.AttributeNotBefore, Type: "String", Value: at.Format(time.RFC3339Nano)}}
}

// delay asks the publish function to delay three messages: by a duration, until a time, and by a delay level. For a fourth
// message it sets the delay attribute itself, as a producer would without Siding's library.
func delay(t *trial) {
	start := time.Now()
	at := start.Add(3500 * time.Millisecond)
	byHand := t.drill(probe{Do: "ok", attributes: notBefore(at)})
	t.send(byHand)
	due := map[*probe]time.Time{
		byHand: at,
		t.publish(t.drill(probe{Do: "ok"}), request{"delay": "3s"}):                        start.Add(3 * time.Second),
		t.publish(t.drill(probe{Do: "ok"}), request{"delay": at.Format(time.RFC3339Nano)}): at,
		t.publish(t.drill(probe{Do: "ok"}), request{"delay_level": 2}):                     start.Add(5 * time.Second),
	}
	t.expect(func(v checker) {
		for p, at := range due {
			v.handled(1, p)
			assert.False(v, v.firstAt(p, 1).Before(at), "it ran early")
		}
	})
}

// timer tests only how a message enters and leaves the timer function, because even the shortest wait there is too long for a
// test. Other tests cover the steps in between, on a simulated clock.
func timer(t *trial) {
	queue := t.consumer.Queues.Timer
	// Send it directly. The publisher would keep it in the source queue for its first 15 minutes.
	entering := t.drill(probe{Do: "ok", attributes: notBefore(time.Now().Add(5 * time.Hour))})
	t.send(entering)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		waiting, err := depth(t.Context(), t.sqs, queue)
		require.NoError(c, err)
		assert.Positive(c, waiting)
		// The source must be empty too: another message's crash may have left a copy there.
		backlog, err := t.source.Backlog(t.Context())
		require.NoError(c, err)
		assert.Zero(c, backlog)
	}, maxWait, pollEvery)
	_, err := sqs.NewFromConfig(t.target.Config).PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: &queue.URL})
	require.NoError(t, err)

	leaving, now := t.drill(probe{Do: "ok"}), time.Now()
	envelope := handoff.Envelope{Born: now, Message: message.Message{ID: rand.Text(), Body: leaving.body, Origin: message.Origin{Source: message.SQS}}}
	envelope.History.NotBefore = now.Add(7 * time.Second)
	// Send it with no delay, so that the timer receives it early and must compute the remaining wait.
	sender := handoff.Sender{SQS: t.sqs, Queues: settings.Queues{Retry: queue}}
	require.NoError(t, sender.SendEnvelopes(t.Context(), []handoff.Envelope{envelope}, envelope.History.NotBefore)[0])
	t.sent()
	t.expect(func(v checker) {
		v.ran(entering, 0)
		v.handled(1, leaving)
		assert.False(v, v.firstAt(leaving, 1).Before(envelope.History.NotBefore), "it ran early")
	})
}

// expiry checks that an expired message is archived, and that its replay runs although its time to
// live has passed.
func expiry(t *trial) {
	var stale, fresh *probe
	t.whilePaused(func() {
		stale = t.publish(t.drill(probe{Do: "ok", attributes: message.Attributes{{Name: message.AttributeExpiresAt}}}), request{"ttl": "1s"})
		fresh = t.publish(t.drill(probe{Do: "ok"}), request{"ttl": "1h"})
		time.Sleep(time.Second)
	})
	t.expect(func(v checker) {
		v.archived(stale, letter.Expired, 0)
		v.handled(1, fresh)
	})
	require.NoError(t, t.replay(stale))
	t.expect(func(v checker) { v.ran(stale, 1) })
}

// overfill fills the queue to its max_length, and then publishes one more message.
func (t *trial) overfill() (admitted []*probe, extra *probe, a answer) {
	admitted, extra = t.healthy(t.consumer.Intake.MaxLength), t.drill(probe{Do: "ok"})
	require.NotEmpty(t, admitted, "the consumer has no max_length")
	t.whilePaused(func() {
		t.send(admitted[1:]...)
		t.publish(admitted[0], request{})
		a = t.post(request{"consumer": t.consumer.Name, "message": extra.body})
	})
	return admitted, extra, a
}

func overflowRefused(t *trial) {
	admitted, extra, a := t.overfill()
	assert.Equal(t, http.StatusTooManyRequests, a.status)
	assert.Contains(t, a.Error, "max_length")
	t.expect(func(v checker) {
		v.handled(1, admitted...)
		v.ran(extra, 0)
		assert.Empty(v, v.letters)
	})
}

// overflowDeadLettered checks that a dead-letter handler gets only the letters that it asks
// for. Here it must get the overflow letter, but not the malformed one.
func overflowDeadLettered(t *trial) {
	admitted, extra, a := t.overfill()
	require.Equal(t, http.StatusAccepted, a.status, a.Error)
	extra.messageID = a.LetterID
	unrouted := &probe{body: "malformed"}
	t.send(unrouted)
	t.expect(func(v checker) {
		v.handled(1, admitted...)
		v.archived(extra, letter.Overflow, 0)
		v.archived(unrouted, letter.Malformed, 0)
	})
	on(t.T, t.target, "drill-notices").expect(func(v checker) {
		v.handled(1, extra)
		require.NotEmpty(v, v.runs[extra.ID])
		assert.Contains(v, v.runs[extra.ID][0].MessageID, extra.messageID)
		assert.Equal(v, letter.Overflow, v.runs[extra.ID][0].DeadLetter)
		assert.Empty(v, v.letters, "a letter of another reason was passed on")
	})
}

// priority checks that an urgent message overtakes a backlog of low-priority messages, and
// that a backlog of urgent messages does not starve a low-priority one.
func priority(t *trial) {
	for crowded, other := range map[string]string{"low": "urgent", "urgent": "low"} {
		backlog, late := make([]*probe, 160), t.drill(probe{Do: "ok"})
		for i := range backlog {
			backlog[i] = t.drill(probe{Do: "ok", SleepMS: 300})
		}
		t.whilePaused(func() {
			t.sendTo(sqsSource(t.sqs, t.consumer.Queues.Levels[crowded]), backlog...)
			t.publish(late, request{"priority": other})
		})
		t.expect(func(v checker) {
			v.handled(1, append(backlog, late)...)
			passed := slices.ContainsFunc(backlog, func(p *probe) bool { return v.firstAt(late, 1).Before(v.firstAt(p, 1)) })
			assert.True(v, passed, "%s waited for the whole backlog of %s", other, crowded)
		})
	}
}

// fanOut publishes to a topic with two subscribers. The first is t's consumer, which has a filter. The second takes every
// message. One message fails only in the first subscriber, and its replay must not reach the second subscriber.
func fanOut(t *trial) {
	other := on(t.T, t.target, "drill-priority")
	faulty := t.drill(probe{Do: "permanent", UntilReplayIn: t.consumer.Function, attributes: message.Attributes{{Name: message.AttributeRoutingKey}}})
	both, filtered := t.drill(probe{Do: "ok"}), t.drill(probe{Do: "ok"})
	t.publish(faulty, request{"topic": "drills", "routing_key": "limited.a.b"})
	t.publish(both, request{"topic": "drills", "routing_key": "limited"})
	t.publish(filtered, request{"topic": "drills", "routing_key": "limitedness"})
	t.expect(func(v checker) {
		for id, l := range v.letters { // each queue gives the message a different id
			if l.Message.Body == faulty.body {
				faulty.messageID = id
			}
		}
		v.archived(faulty, letter.Rejected, 1)
		v.handled(1, both)
		v.ran(filtered, 0)
	})
	var runs int
	other.sent()
	other.expect(func(v checker) {
		v.handled(1, faulty, both, filtered)
		runs = len(v.runs[faulty.ID])
	})

	require.NoError(t, t.replay(faulty))
	t.expect(func(v checker) {
		assert.True(v, slices.ContainsFunc(v.runs[faulty.ID], func(r drillRun) bool { return r.OK }), "the replay never succeeded")
	})
	other.sent()
	other.expect(func(v checker) { assert.Len(v, v.runs[faulty.ID], runs, "the replay reached another subscriber") })
}
