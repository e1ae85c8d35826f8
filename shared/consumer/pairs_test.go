package consumer_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Each test here is of two features that once went wrong together.

func TestACrashInTheFirstBatchOfAnOutageMakesNoLetter(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		var w *world
		var runs atomic.Int64
		var recovery time.Time
		w = newWorld(t, source, func(ctx context.Context, _ raw) error {
			if runs.Add(1) == 95 {
				memstack.ProcessOf(ctx).Exit()
			}
			return map[bool]error{true: errBoom}[w.Now().Before(recovery)]
		})
		recovery = w.Now().Add(time.Minute)
		bodies := w.sendKeyed("needs", 100, 100)
		w.drain()
		assert.Empty(t, w.letters())
		w.requireHandled(bodies...)
	})
}

func TestNothingStaysHeldAfterTheErrorChanges(t *testing.T) {
	var w *world
	var start time.Time
	w = newWorld(t, "", func(context.Context, raw) error {
		switch age := w.Now().Sub(start); {
		case age < 8*time.Second:
			return errRefused
		case age < 18*time.Second:
			return errors.New("HTTP 429")
		default:
			return nil
		}
	})
	start = w.Now()
	bodies := w.sendKeyed("needs", 20, 20)
	w.drain()
	w.requireHandled(bodies...)
	w.Advance(time.Minute)
	assert.Empty(t, w.heldCauses())
}

func TestMessagesThatExpireWhileParkedDoNotBlockTheirKeyAgain(t *testing.T) {
	inStrictOrder(t, func(t *testing.T, start func(...string) *strictWorld) {
		w := start("a1")
		expires := message.Attributes{{Name: message.AttributeExpiresAt, Value: w.Now().Add(time.Minute).Format(time.RFC3339)}}
		for _, body := range strings.Fields("a1 a2 a3 a4 a5") {
			w.sendMessage(message.Message{Key: "a", Body: body, Attributes: expires})
		}
		w.send("a6")
		w.drain()
		w.Advance(time.Hour)
		w.discard("a1")
		w.drain()
		for _, body := range strings.Fields("a2 a3 a4 a5") {
			assert.Equal(t, letter.Expired, w.letterOf(body).Reason)
		}
		w.requireHandled("a6")
		assert.Empty(t, w.blocks())
	})
}

func TestAHookRunsOnceAfterTheLettersOfABatchWithAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w *world
		var lettersSent []bool
		w = newWorld(t, "timeout: 1s", func(ctx context.Context, m raw) error {
			if m.Raw == "hangs" {
				<-memstack.ProcessOf(ctx).Ended()
			}
			return consumer.Permanent(errBoom)
		}, consumer.FlushTelemetry(func(context.Context) error {
			lettersSent = append(lettersSent, slices.ContainsFunc(w.Calls(), toDLQ))
			return nil
		}))
		w.send("hangs", "rejected")
		w.step()
		assert.Equal(t, []bool{true}, lettersSent)
	})
}

// The race detector makes this test's point.
func TestAHungHandlerMayReachOnceLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		step := consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})
		late := make(chan error, 1)
		w := newWorld(t, "timeout: 1s", func(ctx context.Context, m raw) error {
			time.Sleep(2 * time.Second) // which is when it is abandoned
			late <- step(ctx, m)
			time.Sleep(time.Second)
			return nil
		})
		w.send("a")
		assert.Len(t, w.step(), 1)
		assert.Error(t, <-late, "its time is up, so it claims no key")
		time.Sleep(time.Second)
	})
}

func TestAShortGroupIsAcknowledgedWithoutWaitingForALongOne(t *testing.T) {
	deletes := func(w *world) (n int) {
		for _, call := range w.Calls() {
			if call.Action == "DeleteMessageBatch" {
				n += len(call.Entries)
			}
		}
		return n
	}
	for name, c := range map[string]struct {
		bodies          string
		deleted, failed int
	}{
		"uneven":                {"a1 a2 a3 a4 a5 a6 b1 b2", 2, 0},
		"even":                  {"a1 a2 a3 b1 b2 b3", 0, 0},
		"the short one fails":   {"a1 a2 a3 a4 a5 a6 b1 b-fails", 0, 1},
		"the worker dies after": {"a1 a2 a3 a4 a5 a-exits b1 b2", 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, fifo, func(ctx context.Context, m raw) error {
					if time.Sleep(300 * time.Millisecond); m.Raw == "a-exits" {
						memstack.ProcessOf(ctx).Exit()
					}
					return map[bool]error{true: errBoom}[m.Raw == "b-fails"]
				})
				w.send(strings.Fields(c.bodies)...)
				require.Len(t, w.step(), c.failed)
				assert.Equal(t, c.deleted, deletes(w))
				assert.Len(t, w.runsOf("b1"), 1)
			})
		})
	}
}

func TestADamagedRecordStaysMalformedBehindItsKey(t *testing.T) {
	w := newWorld(t, kafka(""), failing(errBoom, "a1"))
	w.send("a1")
	_, err := w.stepStream()
	require.NoError(t, err)
	w.send("a-damaged")
	_, err = w.BrokerPoller(func(ctx context.Context, payload []byte) ([]byte, error) {
		return w.Invoke(ctx, bytes.ReplaceAll(payload, []byte(base64.StdEncoding.EncodeToString([]byte("a-damaged"))), []byte("not base64")))
	}).Step(t.Context())
	require.NoError(t, err)
	w.drain()
	assert.Len(t, w.runs, 3, "only the first record runs")
	require.Len(t, w.letters(), 2)
	assert.True(t, slices.ContainsFunc(w.letters(), func(l letter.Letter) bool { return l.Reason == letter.Malformed }))
}

// The pack's first record is settled before the suspect runs, and must not then count as finished.
func TestAPackKeepsItsFailedRecordBesideASuspect(t *testing.T) {
	w := newWorld(t, kafka(""), func(_ context.Context, m raw) error {
		return map[bool]error{true: errBoom}[m.Raw == "a1" && m.Attempt == 1]
	})
	envelope := func(body string) handoff.Envelope {
		return handoff.Envelope{Born: w.Now(), Message: message.Message{ID: body, Key: body[:1], Body: body}}
	}
	suspect, pack := envelope("s1"), envelope("a1")
	suspect.Suspect, pack.Followers = true, []handoff.Envelope{envelope("a2")}
	require.NoError(t, errors.Join(w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{suspect, pack}, w.Now())...))
	w.drain()
	assert.Equal(t, []string{"a1", "a1", "a2"}, w.order("a"))
}

// With no timestamp, a message's time to live counts from its invocation's start, whichever worker asks.
func TestACrashBesideABackoffDoesNotMoveTheEndOfATimeToLive(t *testing.T) {
	var w *world
	w = newWorld(t, rabbit+", ttl: 20s, concurrency: 1, retry: {backoff: {fixed: 1h}}", func(ctx context.Context, m raw) error {
		if w.Advance(time.Second); m.Raw == "crash" {
			memstack.ProcessOf(ctx).Exit()
		}
		return errBoom
	})
	w.send("bad", "crash")
	w.drain()
	assert.Equal(t, letter.Expired, w.letterOf("bad").Reason)
	assert.Equal(t, 1, w.letterOf("bad").Attempts)
}

func TestUnknownOutcomesShowThatNothingSucceeds(t *testing.T) {
	var w *world
	var recovery time.Time
	w = newWorld(t, "concurrency: 1", consumer.Once(func(_ context.Context, m raw) error {
		if strings.HasPrefix(m.Raw, "lost") {
			return answered(504)
		}
		return map[bool]error{true: errBoom}[w.Now().Before(recovery)]
	}, consumer.OnceOptions[[]byte]{}))
	recovery = w.Now().Add(time.Minute)
	w.send("lost-1", "lost-2", "lost-3", "later")
	w.drain()
	assert.Len(t, w.letters(), 3)
	assert.EqualValues(t, 1, w.metric("Handled"))
}

func TestALetterThatCouldNotBeSentDoesNotWaitForABackoff(t *testing.T) {
	rejected, exhausted := []error{consumer.Permanent(errBoom)}, []error{consumer.RetryAfter(0, errBoom), errBoom}
	for _, errs := range [][]error{rejected, exhausted} {
		onEverySource(t, func(t *testing.T, source string) {
			w := newWorld(t, source+", retry: {backoff: {fixed: 1h}, attempts: 2}", func(_ context.Context, m raw) error { return errs[m.Attempt-1] })
			start := w.Now()
			w.Fault = func(c memstack.Call) fakesqs.Fault {
				return fakesqs.Fault{Fail: strings.Contains(c.Queue, "-dlq") && c.Action == "SendMessageBatch" && w.Now().Sub(start) < 5*time.Second}
			}
			w.sendKeyed("bad", 1, 1)
			w.drain()
			assert.WithinRange(t, w.onlyLetter().FailedAt, start.Add(5*time.Second), start.Add(10*time.Minute))
		})
	}
}
