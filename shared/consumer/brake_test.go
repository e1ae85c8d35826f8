package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

// sendKeyed sends n messages named "PREFIX KEY NUMBER", dealt in turn to the given number of keys.
func (w *world) sendKeyed(prefix string, n, keys int) (bodies []string) {
	for i := range n {
		key := fmt.Sprintf("%s %03d", prefix, i%keys)
		bodies = append(bodies, fmt.Sprintf("%s %04d", key, i))
		w.sendMessage(message.Message{Key: strings.ReplaceAll(key, " ", "-"), Body: bodies[i]})
	}
	return bodies
}

// downFor returns a world in which messages that start with "needs" get err for a while.
func downFor(t *testing.T, settings string, d time.Duration, err error) (w *world, recovery time.Time) {
	w = newWorld(t, settings, func(_ context.Context, m raw) error {
		if strings.HasPrefix(m.Raw, "needs") && w.Now().Before(recovery) {
			return err
		}
		return nil
	})
	recovery = w.Now().Add(d)
	return w, recovery
}

func (w *world) lastRun() time.Time { return w.runs[len(w.runs)-1].at }

func TestAFloodOfPoisonSpendsItsAttemptsOnceSomethingSucceeds(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w, _ := downFor(t, source, 24*time.Hour, errBoom)
		start := w.Now()
		w.sendKeyed("needs", 100, 100)
		healthy := w.sendKeyed("other", 100, 100)
		w.drain()
		assert.Equal(t, start, w.runsOf(healthy[99])[0].at)
		require.Len(t, w.letters(), 100)
		for _, l := range w.letters() {
			assert.Equal(t, 3, l.Attempts)
			assert.WithinDuration(t, start, l.FailedAt, 10*time.Second)
		}
	})
}

func TestAFewBadMessagesDoNotSetTheBrake(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w, _ := downFor(t, source, 24*time.Hour, errBoom)
		start := w.Now()
		w.sendKeyed("needs", 9, 9)
		w.drain()
		require.Len(t, w.letters(), 9)
		assert.WithinDuration(t, start, w.lastRun(), 4*time.Second)
	})
}

func TestOnlyErrorsOnAFirstRunOfManyKeysSetTheBrake(t *testing.T) {
	for _, c := range []struct {
		settings string
		keys     int
		err      error
	}{
		{fifo, 1, errBoom},
		{kafka(""), 1, errBoom},
		{"", 30, consumer.Permanent(errBoom)},
		{"", 30, consumer.RetryAfter(time.Second, errBoom)},
		{"retry: {brake: 0s}", 30, errRefused},
		{"retry: {attempts: 1}", 30, errRefused},
	} {
		w, _ := downFor(t, c.settings, 24*time.Hour, c.err)
		w.sendKeyed("needs", 30, c.keys)
		w.drain()
		assert.Len(t, w.letters(), 30)
		assert.Zero(t, w.metric("Held"), "%+v", c)
	}
}

// On a FIFO queue each sandbox sees only a few of the failing heads.
func TestFailuresInManySandboxesAddUp(t *testing.T) {
	w, _ := downFor(t, fifo, time.Minute, errBoom)
	bodies := w.sendKeyed("needs", 120, 12)
	p := w.SourcePoller()
	p.Invoke = func(ctx context.Context, payload []byte) ([]byte, error) { return w.NewSandbox().Invoke(ctx, payload) }
	require.NoError(t, w.Drain(t.Context(), p, w.DLQPoller()))
	assert.Empty(t, w.letters())
	w.requireHandled(bodies...)
}

func TestNothingIsLostIfTheBrakesRowIsUnreadable(t *testing.T) {
	w, _ := downFor(t, "", time.Minute, errBoom)
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		return fakesqs.Fault{Fail: len(c.Entries) > 0 && strings.Contains(c.Entries[0].ID, "#brake")}
	}
	bodies := w.sendKeyed("needs", 50, 50)
	w.drain()
	assert.Empty(t, w.letters(), "the process goes by its own evidence")
	w.requireHandled(bodies...)
}

func TestLongWaitsAreNotInFlight(t *testing.T) {
	w, _ := downFor(t, "", 10*time.Minute, errBoom)
	w.sendKeyed("needs", 100, 100)
	require.NoError(t, w.RunFor(t.Context(), 5*time.Minute))
	for _, queue := range []string{w.Settings.Queues.Source.URL, w.Settings.Queues.Retry.URL} {
		depth, err := w.Deps.SQS.Depth(t.Context(), queue)
		require.NoError(t, err)
		assert.Zero(t, depth.InFlight)
	}
}

func (w *world) rows() ledger.Ledger { return ledger.Ledger{Table: w.Deps.Table, Consumer: "c"} }

func (w *world) heldCauses() []ledger.Cause {
	row, err := w.rows().Brake(w.t.Context())
	require.NoError(w.t, err)
	return brake.Holding(row, w.Now())
}

func TestADependencysErrorIsHeldWithNoRow(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w, _ := downFor(t, source, 10*time.Minute, errRefused)
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			return fakesqs.Fault{Fail: len(c.Entries) > 0 && strings.Contains(c.Entries[0].ID, "#brake")}
		}
		bodies := w.sendKeyed("needs", 1, 1)
		w.drain()
		assert.Empty(t, w.letters())
		w.requireHandled(bodies...)
	})
}

func TestADependencysErrorIsHeldWithTheWholeLedgerDown(t *testing.T) {
	w, _ := downFor(t, "", 10*time.Minute, errRefused)
	w.outage(10*time.Minute, func(c memstack.Call) bool { return c.Service == memstack.Ledger })
	bodies := w.sendKeyed("needs", 2, 2)
	w.drain()
	assert.Empty(t, w.letters())
	w.requireHandled(bodies...)
}

func TestResumeLastsForAsLongAsTheCause(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w, _ := downFor(t, source, 24*time.Hour, errRefused)
		w.sendKeyed("needs", 4, 2)
		require.NoError(t, w.RunFor(t.Context(), 30*time.Second))
		require.Empty(t, w.letters())
		held, err := brake.Resume(t.Context(), w.rows(), w.Now())
		require.NoError(t, err)
		require.Len(t, held, 1)
		w.drain()
		assert.Len(t, w.letters(), 4)
		assert.WithinDuration(t, held[0].BackAt(), w.lastRun(), 10*time.Second)

		for i, gap := range []time.Duration{4 * time.Minute, 4 * time.Minute, 6 * time.Minute} {
			w.Advance(gap)
			sent := w.Now()
			w.sendKeyed(fmt.Sprint("needs", i), 1, 1)
			w.drain()
			assert.Equal(t, gap > 5*time.Minute, w.lastRun().Sub(sent) > time.Minute, "held again after %s", gap)
		}
	})
}

func TestOneMessageRaisesNoAlarmAndStatusCalmsByItself(t *testing.T) {
	for messages, alarms := range map[int]bool{1: false, 2: true} {
		w, _ := downFor(t, "", 5*time.Minute, errRefused)
		w.sendKeyed("needs", messages, messages)
		require.NoError(t, w.RunFor(t.Context(), 4*time.Minute))
		assert.Len(t, w.heldCauses(), 1)
		w.drain()
		assert.Equal(t, alarms, w.metric("BrakeSeconds") > 0)
		w.Advance(time.Minute)
		assert.Empty(t, w.heldCauses())
	}
}

func TestAHeldMessageThatExpiresIsExhausted(t *testing.T) {
	w, _ := downFor(t, "ttl: 5m", time.Hour, errRefused)
	w.sendKeyed("needs", 1, 1)
	w.drain()
	assert.Equal(t, letter.Exhausted, w.onlyLetter().Reason)
	assert.Contains(t, w.onlyLetter().Error, "refused")
}

func TestAHeldReplayIsRecordedForItsSender(t *testing.T) {
	w, _ := downFor(t, "", time.Hour, errRefused)
	replay := handoff.Envelope{Replay: 2, Born: w.Now(), Message: message.Message{ID: "m", Body: "needs"}}
	require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{replay}, w.Now())[0])
	require.NoError(t, w.RunFor(t.Context(), time.Second))
	causes, err := w.rows().Held(t.Context(), []ledger.Replayed{{ID: "m", Replay: 1}, {ID: "m", Replay: 2}})
	require.NoError(t, err)
	assert.Equal(t, []string{w.heldCauses()[0].ID}, causes)
}

// The second release's held messages have no kind, and its row has a switch.
func TestAnOutageCarriesOnAfterAnUpgrade(t *testing.T) {
	w, _ := downFor(t, "", 10*time.Minute, errBoom)
	since := w.Now().Add(-time.Minute).UTC()
	row := fmt.Sprintf(`{"version":1,"outages":{"all":{"cause":"boom","cause_id":%q,"since":%q,"until":%q,"probed_at":%q}}}`,
		letter.CauseID("boom"), since.Format(time.RFC3339), since.Add(time.Hour).Format(time.RFC3339), w.Now().Format(time.RFC3339))
	require.NoError(t, w.Deps.Table.Advance(t.Context(), ledger.Row{Key: ledger.Key{Partition: "c#brake", Sort: "-"}, Data: row, Serial: 7}))
	history := retry.History{Runs: []letter.Run{{Attempt: 1, Outcome: letter.OutcomeFailed, StartedAt: since, Failure: letter.Failure{Error: "boom"}}}, OutageWaits: time.Minute}
	held := handoff.Envelope{Born: since, History: history, Message: message.Message{ID: "m", Body: "needs"}}
	require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{held}, w.Now())[0])
	w.drain()
	assert.Empty(t, w.letters())
	w.requireHandled("needs")
}

func TestResumeLeavesALaterOutageOfTheSameMessageHeld(t *testing.T) {
	var w *world
	var start time.Time
	w = newWorld(t, "", func(context.Context, raw) error {
		return map[time.Duration]error{0: errRefused, 1: errors.New("HTTP 503"), 2: errors.New("HTTP 503")}[w.Now().Sub(start)/(20*time.Second)]
	})
	start = w.Now()
	w.send("a")
	require.NoError(t, w.RunFor(t.Context(), 19*time.Second))
	_, err := brake.Resume(t.Context(), w.rows(), w.Now())
	require.NoError(t, err)
	w.drain()
	w.requireHandled("a")
}
