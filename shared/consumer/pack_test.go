package consumer_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// divertAll delivers the topic's records, and none of the retry queue's.
func (w *world) divertAll() {
	for w.Backlog() > 0 {
		_, err := w.stepStream()
		require.NoError(w.t, err)
	}
}

func flaky(bodies ...string) func(context.Context, raw) error {
	return func(_ context.Context, m raw) error {
		if m.Attempt == 1 && slices.Contains(bodies, m.Raw) {
			return errBoom
		}
		return nil
	}
}

func TestARedrivenPackIsALetterForEachUnfinishedRecord(t *testing.T) {
	w := newWorld(t, kafka(""), flaky("A0", "A2"))
	w.send(numbered("A", 5)...)
	w.divertAll()
	retries := w.RetryPoller()
	retries.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) {
		if len(w.runsOf("A2")) > 0 {
			return nil, errors.New("cannot start")
		}
		return w.Invoke(ctx, payload)
	}
	require.NoError(t, w.Drain(t.Context(), retries, w.DLQPoller()))
	var got []any
	for _, l := range w.letters() {
		got = append(got, l.Message.Body, l.Attempts)
	}
	assert.Equal(t, []any{"A2", 1, "A3", 0, "A4", 0}, got)
	w.requireKafkaDrained()
}

func TestEnvelopesAndFollowersAddUpToTheRecordsThatWait(t *testing.T) {
	w := newWorld(t, kafka("")+", retry: {backoff: {fixed: 1m}}", flaky("A0", "A30", "B0"))
	waiting := func() int {
		depth, err := w.Deps.SQS.Depth(t.Context(), w.Settings.Queues.Retry.URL)
		require.NoError(t, err)
		followers, err := ledger.Ledger{Table: w.Deps.Table, Consumer: "c"}.Followers(t.Context(), "topic-0")
		require.NoError(t, err)
		return depth.Ready + depth.InFlight + followers
	}
	w.send(append(numbered("A", 250), "B0", "B1")...)
	w.divertAll()
	assert.Equal(t, 252, waiting())
	require.NoError(t, w.RunFor(t.Context(), 90*time.Second))
	assert.Equal(t, 220, waiting())
	w.drain()
	assert.Zero(t, waiting())
}

func TestAPackStaysHiddenWhileItsRecordsStillRun(t *testing.T) {
	w := newWorld(t, kafka(""), flaky("A0"))
	w.send(numbered("A", 3)...)
	w.divertAll()
	w.Advance(time.Minute)
	throttled := w.RetryPoller()
	throttled.Invoke = func(context.Context, []byte) ([]byte, error) { return nil, errors.New("throttled") }
	_, _ = throttled.Step(t.Context()) // which makes them suspects, whose starts and ends are recorded
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		assert.NotEqual(t, "ChangeMessageVisibilityBatch", c.Action)
		return fakesqs.Fault{Fail: c.Action == "Put" && !strings.Contains(c.Entries[0].Body, "started") && len(w.runsOf("A2")) == 0}
	}
	w.drain()
	assert.Equal(t, []string{"A0", "A0", "A1", "A2"}, w.order("A"))
}

func TestAKeyStaysLockedUntilItsFinishedMessageIsRecorded(t *testing.T) {
	w := newWorld(t, kafka(""), flaky("A0"))
	w.send("A0")
	w.divertAll()
	w.Advance(time.Minute)
	w.outage(time.Minute, func(c memstack.Call) bool { return c.Action == "Put" })
	_, err := w.RetryPoller().Step(t.Context())
	require.NoError(t, err)
	w.requireHandled("A0")
	assert.NotEmpty(t, w.Rows("#holds#"), "it will run again, and no later record may run beside it")
	w.drain()
	assert.Empty(t, w.Rows("#holds#"))
}
