package consumer_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// onceWorld runs a handler under Once. A body's first word is its key, and the rest its payload.
type onceWorld struct {
	*world
	mu    sync.Mutex
	calls map[string]int
}

func newOnceWorld(t *testing.T, settings string, o consumer.OnceOptions[[]byte], h func(ctx context.Context, call int) error) *onceWorld {
	w := &onceWorld{calls: map[string]int{}}
	o.Key = func(m raw) string { key, _, _ := strings.Cut(m.Raw, " "); return key }
	w.world = newWorld(t, settings, consumer.Once(func(ctx context.Context, m raw) error {
		w.mu.Lock()
		w.calls[o.Key(m)]++
		call := w.calls[o.Key(m)]
		w.mu.Unlock()
		return h(ctx, call)
	}, o))
	return w
}

func slowly(context.Context, int) error { time.Sleep(time.Second); return nil }

func TestOnceRunsEachKeyOnce(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		w := newOnceWorld(t, source+", retry: {attempts: 1}", consumer.OnceOptions[[]byte]{Window: time.Hour}, slowly)
		w.send("a", "a", "b", "a")
		w.drain()
		w.send("b")
		w.drain()
		assert.Equal(t, map[string]int{"a": 1, "b": 1}, w.calls)
		assert.Empty(t, w.letters(), "waiting for a run under way spends no attempt")
		assert.Equal(t, []float64{2, 3}, []float64{w.metric("Handled"), w.metric("Duplicates")})

		w.Advance(time.Hour)
		w.send("b")
		w.drain()
		assert.Equal(t, 2, w.calls["b"], "the window has passed")
	})
}

func TestOnceTakesTwoWritesAndADuplicateAtMostOne(t *testing.T) {
	w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(context.Context, int) error { return nil })
	callsAfterOneMore := func() int {
		w.send("a")
		w.drain()
		return len(w.Calls())
	}
	assert.Equal(t, 3, callsAfterOneMore(), "one read shows that the step is not paused")
	assert.Equal(t, 3, callsAfterOneMore(), "the process remembers the key")
	w.Crash()
	assert.Equal(t, 5, callsAfterOneMore(), "a new process asks")
	assert.Equal(t, 5, callsAfterOneMore(), "and remembers the answer")
}

func TestAnErrorFreesTheKeyEvenIfTheLedgerMissesIt(t *testing.T) {
	for _, lost := range []bool{false, true} {
		w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(_ context.Context, call int) error { return map[int]error{1: errBoom}[call] })
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			return fakesqs.Fault{Fail: lost && c.Action == "Advance" && strings.Contains(c.Entries[0].Body, `"free"`)}
		}
		w.send("a")
		w.drain()
		assert.Equal(t, 2, w.calls["a"])
		assert.Empty(t, w.letters())
	}
}

func TestNothingRunsUnguardedWhileTheLedgerIsDown(t *testing.T) {
	for _, fault := range []fakesqs.Fault{{Fail: true}, {LoseReply: true}} {
		var w *onceWorld
		var up time.Time
		w = newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(context.Context, int) error {
			assert.False(t, w.Now().Before(up))
			return nil
		})
		up = w.Now().Add(time.Second)
		w.Fault = func(c memstack.Call) fakesqs.Fault {
			return map[bool]fakesqs.Fault{true: fault}[c.Action == "Advance" && w.Now().Before(up)]
		}
		w.send("a")
		w.drain()
		assert.Equal(t, 1, w.calls["a"])
		assert.Empty(t, w.letters())
	}
}

func TestOnceRefusesAnotherPayloadAndAnEmptyKey(t *testing.T) {
	w := newOnceWorld(t, "concurrency: 1", consumer.OnceOptions[[]byte]{Payload: func(m raw) string { return m.Raw }}, func(context.Context, int) error { return nil })
	w.send("a 10", "a 10", "a 99", " 5")
	w.drain()
	reasons := map[string]letter.Reason{}
	for _, l := range w.letters() {
		reasons[l.Message.Body] = l.Reason
	}
	assert.Equal(t, map[string]letter.Reason{"a 99": letter.Rejected, " 5": letter.Rejected}, reasons)
	assert.Equal(t, map[string]int{"a": 1}, w.calls)
}

func TestAnUnknownOutcomeIsALetterUnlessTheUserRunsAgain(t *testing.T) {
	for name, die := range map[string]func(context.Context) error{
		"panic":                    func(context.Context) error { panic("oh no") },
		"timeout":                  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"timeout called an outage": func(ctx context.Context) error { <-ctx.Done(); return consumer.Unavailable(ctx.Err()) },
		"hang":                     func(ctx context.Context) error { <-memstack.ProcessOf(ctx).Ended(); return nil },
		"worker":                   func(ctx context.Context) error { memstack.ProcessOf(ctx).Exit(); return nil },
		"sandbox":                  func(ctx context.Context) error { memstack.ProcessOf(ctx).Kill(); return nil },
	} {
		for _, again := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{RunIfUnknown: again}, func(ctx context.Context, call int) error {
					if call == 1 || (call == 2 && !again) {
						return die(ctx)
					}
					return nil
				})
				w.send("a")
				w.drain()
				if again {
					assert.Equal(t, 2, w.calls["a"], name)
					assert.Empty(t, w.letters(), name)
					return
				}
				// The first replay dies too, and must not then run again by itself.
				for replay := 1; replay <= 2; replay++ {
					require.Len(t, w.letters(), replay, name)
					l := w.letters()[replay-1]
					assert.Equal(t, letter.Unknown, l.Reason, name)
					assert.Equal(t, replay, w.calls["a"], name)
					w.Advance(time.Second)
					require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{{Replay: replay, UnknownAt: ledger.FailureOf(l).RanAt, Born: w.Now(), Message: l.Message}}, w.Now())[0])
					w.drain()
				}
				assert.Equal(t, 3, w.calls["a"], name)
				assert.Len(t, w.letters(), 2, name)
			})
		}
	}
}

func TestReplayingAnotherLetterDoesNotRepeatAnUnknownRun(t *testing.T) {
	w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(_ context.Context, call int) error {
		if call == 2 {
			panic("after the charge")
		}
		return map[int]error{1: consumer.Permanent(errBoom)}[call]
	})
	w.send("a first")
	w.drain()
	rejected := w.onlyLetter()
	w.send("a second")
	w.drain()
	// Each replay of the rejected letter comes back as an unknown outcome. Only the replay of such a letter runs.
	replay := func(n int, unknownAt time.Time) (calls, letters int) {
		w.Advance(time.Second)
		require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{{Replay: n, UnknownAt: unknownAt, Born: w.Now(), Message: rejected.Message}}, w.Now())[0])
		w.drain()
		return w.calls["a"], len(w.letters())
	}
	for n := 1; n <= 2; n++ {
		calls, letters := replay(n, time.Time{})
		assert.Equal(t, []int{2, 2 + n}, []int{calls, letters})
	}
	refused := w.letters()[3]
	require.Equal(t, letter.Unknown, refused.Reason)
	calls, letters := replay(3, ledger.FailureOf(refused).RanAt)
	assert.Equal(t, []int{3, 4}, []int{calls, letters})
}

// The SDK repeats a call whose reply is lost, by when another process may have claimed the key.
func TestAKeysSerialKeepsRisingWhenItIsFreed(t *testing.T) {
	w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(_ context.Context, call int) error { return map[int]error{1: errBoom}[call] })
	var serials []int64
	w.Fault = func(memstack.Call) fakesqs.Fault {
		for _, row := range w.Rows("#once#") {
			serials = append(serials, row.Serial)
		}
		return fakesqs.Fault{}
	}
	w.send("a")
	w.drain()
	assert.Equal(t, []int64{1, 2, 3, 4}, slices.Compact(serials), "no write may match an earlier one's condition")
}

func TestOnceHoldsWhileWorkersAndSandboxesAreKilled(t *testing.T) {
	kills, _ := checkOnceUnderKills(t, 300, 250)
	assert.Positive(t, kills)
}

// checkOnceUnderKills sends each key three times, and checks that it succeeds once or has a letter.
// One step in oneIn kills the worker, and as many kill the sandbox. It counts the kills and the keys with a letter.
func checkOnceUnderKills(t *testing.T, keys, oneIn int) (kills, letteredKeys int) {
	const copies = 3
	var mu sync.Mutex
	random, successes := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	// maybeKill ends the worker or the whole sandbox, and reports whether it did.
	maybeKill := func(ctx context.Context) bool {
		mu.Lock()
		defer mu.Unlock()
		switch p := memstack.ProcessOf(ctx); random.IntN(oneIn) {
		case 0:
			p.Exit()
		case 1:
			p.Kill()
		default:
			return false
		}
		kills++
		return true
	}
	w := newWorld(t, "", consumer.Once(func(ctx context.Context, m raw) error {
		if maybeKill(ctx) || !memstack.ProcessOf(ctx).Alive() {
			return memstack.ErrCrashed
		}
		mu.Lock()
		successes[m.Raw]++
		mu.Unlock()
		maybeKill(ctx)
		return nil
	}, consumer.OnceOptions[[]byte]{Key: func(m raw) string { return m.Raw }}))
	w.Fault = func(c memstack.Call) fakesqs.Fault {
		killed := maybeKill(c.Context)
		return fakesqs.Fault{LoseReply: killed}
	}
	bodies := numbered("payment-", keys)
	// Two copies share a batch, and in a full chunk the third comes after the process has forgotten the key.
	for chunk := range slices.Chunk(bodies, 2500) {
		for _, body := range chunk {
			w.send(slices.Repeat([]string{body}, copies-1)...)
		}
		w.send(chunk...)
		w.drain()
	}

	lettered := map[string]bool{}
	for _, l := range w.letters() {
		lettered[l.Message.Body] = true
		require.Equal(t, letter.Unknown, l.Reason)
	}
	for _, body := range bodies {
		require.LessOrEqual(t, successes[body], 1, body)
		require.True(t, successes[body] == 1 || lettered[body], "%s is unaccounted for", body)
	}
	t.Logf("%d kills; %d keys succeeded, and %d have a letter", kills, len(successes), len(lettered))
	return kills, len(lettered)
}
