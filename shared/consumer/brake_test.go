package consumer_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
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
