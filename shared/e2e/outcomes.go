package e2e

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// The scenarios in this file test the different ways in which a handler can succeed or fail.

var policy = retry.DefaultPolicy()

func everyAttempt(outcome letter.Outcome) []letter.Outcome {
	return slices.Repeat([]letter.Outcome{outcome}, policy.Attempts)
}

func healthy(t *trial) {
	probes := t.healthy(20)
	t.send(probes...)
	t.expect(func(v checker) { v.handled(1, probes...) })
}

func flaky(t *trial) {
	p := t.drill(probe{Do: "fail", Times: policy.Attempts - 1})
	t.send(p)
	t.expect(func(v checker) { v.handled(policy.Attempts, p) })
}

func failing(t *trial) {
	p := t.drill(probe{Do: "fail"})
	t.send(p)
	t.expect(func(v checker) {
		l := v.archived(p, letter.Exhausted, policy.Attempts)
		require.Equal(v, everyAttempt(letter.OutcomeFailed), outcomes(l))
		assert.Contains(v, l.Error, p.ID)
		assert.NotContains(v, l.Cause, p.ID)
		assert.Equal(v, t.source.Kind, l.Message.Origin.Source)
		if t.source.Kind == message.SQS {
			assert.Equal(v, t.consumer.Queues.Source.ARN, l.Message.Origin.ARN)
		}
		assert.Equal(v, t.consumer.Function, l.Function.Name)
		assert.NotEmpty(v, l.Function.RequestID)
		for n := 1; n < policy.Attempts; n++ {
			waited := l.History[n].StartedAt.Sub(l.History[n-1].StartedAt)
			assert.GreaterOrEqual(v, waited, policy.Backoff.Wait(n, 0), "the backoff after attempt %d", n)
		}
	})
}

func permanent(t *trial) {
	p := t.drill(probe{Do: "permanent"})
	t.send(p)
	t.expect(func(v checker) { assert.Contains(v, v.archived(p, letter.Rejected, 1).Error, p.ID) })
}

func malformed(t *trial) {
	probes := []*probe{{body: "not JSON <é>\r\n"}, {body: `{"id":"cut short`}, {body: `{"id":7,"do":"ok"}`}}
	t.send(probes...)
	t.expect(func(v checker) {
		for _, p := range probes {
			assert.NotEmpty(v, v.archived(p, letter.Malformed, 0).Error)
		}
	})
}

func panics(t *trial) {
	p := t.drill(probe{Do: "panic"})
	t.send(p)
	t.expect(func(v checker) {
		l := v.archived(p, letter.Exhausted, policy.Attempts)
		assert.Equal(v, everyAttempt(letter.OutcomePanicked), outcomes(l))
		assert.Contains(v, l.Error, p.ID)
		assert.Contains(v, l.Stack, "drill/fail.go")
	})
}

func hang(t *trial)  { oneBadInTen(t, "hang", letter.Timeout, letter.OutcomeTimedOut) }
func crash(t *trial) { oneBadInTen(t, "crash", letter.Crashed, letter.OutcomeCrashed) }

// oneBadInTen sends ten messages, of which the eighth misbehaves. Only that one may lose attempts.
func oneBadInTen(t *trial, do string, reason letter.Reason, outcome letter.Outcome) {
	culprit, neighbours := t.drill(probe{Do: do}), t.healthy(9)
	t.send(slices.Insert(slices.Clone(neighbours), 7, culprit)...)
	t.expect(func(v checker) {
		assert.Equal(v, everyAttempt(outcome), outcomes(v.archived(culprit, reason, policy.Attempts)))
		v.handled(1, neighbours...)
	})
}

func unavailable(t *trial) {
	var schedule time.Duration
	for n := 1; n < policy.Attempts; n++ {
		schedule += policy.Backoff.Wait(n, 1)
	}
	// The first run may start late, because of another message's crash, a new mapping or a busy machine. The outage may then be
	// nearly over, which would prove nothing. If so, the test tries again with a longer outage.
	var met time.Duration
	for room := 15 * time.Second; met <= schedule && room <= time.Minute; room *= 2 {
		p := t.drill(probe{Do: "unavailable", Until: time.Now().Add(schedule + room + t.target.Lag)})
		t.send(p)
		t.expect(func(v checker) {
			v.handled(1, p)
			require.NotEmpty(v, v.runs[p.ID])
			met = p.Until.Sub(v.runs[p.ID][0].Time)
		})
	}
	assert.Greater(t, met, schedule, "what it met of the outage")
}

// order sends four messages in one group. The first always fails, and the second succeeds only on its last attempt. The group
// must keep its order, and a message in another group must not wait for it.
func order(t *trial) {
	group := rand.Text()
	line := []*probe{
		t.drill(probe{Do: "fail", group: group}),
		t.drill(probe{Do: "fail", Times: policy.Attempts - 1, group: group}),
		t.drill(probe{Do: "ok", group: group}),
		t.drill(probe{Do: "ok", group: group}),
	}
	other := t.drill(probe{Do: "ok"})
	t.send(line[0], other, line[1], line[2], line[3])
	t.expect(func(v checker) {
		v.archived(line[0], letter.Exhausted, policy.Attempts)
		v.handled(policy.Attempts, line[1])
		v.handled(1, line[2], line[3], other)
		for i, last := range []int{policy.Attempts, policy.Attempts, 1} {
			assert.False(v, v.firstAt(line[i+1], 1).Before(v.firstAt(line[i], last)), "message %d overtook the one before it", i+2)
		}
		assert.True(v, v.firstAt(other, 1).Before(v.firstAt(line[2], 1)), "another group waited for this one")
	})
}

// drains checks that the source and every queue are empty, and that no key is locked.
func drains(t *trial) {
	_, err := t.settled(t.Context(), t.lastSent)
	require.NoError(t, err)
	locked, err := t.lockedKeys(t.Context())
	require.NoError(t, err)
	assert.Zero(t, locked, "keys are still locked")
}

func unstartable(t *trial) {
	probes := t.healthy(3)
	t.send(probes...)
	t.expect(func(v checker) {
		for _, p := range probes {
			assert.Equal(v, t.consumer.Queues.Source.ARN, v.archived(p, letter.Redriven, 0).Message.Origin.ARN)
		}
	})
}
