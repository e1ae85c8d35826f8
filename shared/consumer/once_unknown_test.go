package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

func answered(status int) error { return consumer.CheckResponse(&http.Response{StatusCode: status}) }

func byBody(m raw) string { return m.Raw }

func TestALostAnswerIsUnknownAndARefusalIsRetried(t *testing.T) {
	late := &url.Error{Op: "Post", URL: "https://pay.example", Err: os.ErrDeadlineExceeded}
	refused := errors.New("dial tcp 127.0.0.1:443: connect: connection refused")
	for isUnknown, errs := range map[bool][]error{
		true: {
			late, answered(502), answered(504), context.DeadlineExceeded, fmt.Errorf("charge: %s", late.Error()), consumer.Unavailable(late),
			consumer.Permanent(late), consumer.UnknownOutcome(errBoom), consumer.UnknownOutcome(consumer.NoEffect(refused)), errors.Join(consumer.NoEffect(errBoom), late),
		},
		false: {errBoom, refused, answered(429), answered(500), answered(503), consumer.NoEffect(late), errors.Join(errBoom, consumer.NoEffect(answered(504)))},
	} {
		for _, err := range errs {
			for _, again := range []bool{false, true} {
				runs := 0
				c := consumertest.New(t, consumer.Once(func(context.Context, raw) error {
					runs++
					return map[int]error{1: err}[runs]
				}, consumer.OnceOptions[[]byte]{RunIfUnknown: again}))
				got := c.Run(consumertest.Message{Body: "m"})[0]
				switch {
				case isUnknown && !again:
					require.NotNil(t, got.Letter, "%v", err)
					assert.Equal(t, []any{letter.Unknown, err.Error(), 1}, []any{got.Letter.Reason, got.Letter.Error, runs})
					assert.True(t, c.Replay(got.Letter)[0].Handled, "%v", err)
				case got.Letter != nil:
					assert.Equal(t, letter.Rejected, got.Letter.Reason, "only Permanent is not retried: %v", err)
				default:
					assert.Equal(t, []any{true, 2}, []any{got.Handled, runs}, "%v", err)
				}
			}
		}
	}
}

func TestThreeUnknownOutcomesPauseTheirStep(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"504":   func(context.Context) error { return answered(504) },
		"panic": func(context.Context) error { panic("a bad deploy") },
	} {
		var w *world
		var fixedAt time.Time
		charges := map[string]int{}
		// The first step's successes must not hide the second's failures.
		reserve := consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{Scope: "reserve"})
		charge := consumer.Once(func(ctx context.Context, m raw) error {
			if charges[m.Raw]++; w.Now().Before(fixedAt) {
				return fail(ctx)
			}
			return nil
		}, consumer.OnceOptions[[]byte]{})
		w = newWorld(t, "concurrency: 1", func(ctx context.Context, m raw) error { return errors.Join(reserve(ctx, m), charge(ctx, m)) })
		fixedAt = w.Now().Add(time.Minute)
		w.send(numbered("payment-", 100)...)
		w.drain()
		assert.InDelta(t, 6, len(w.letters()), 3, name)
		assert.Len(t, charges, 100, name)
		for body, n := range charges {
			assert.Equal(t, 1, n, "%s: %s", name, body)
		}
		assert.EqualValues(t, 100-len(w.letters()), w.metric("Handled"), name)
	}
}

func TestResumeLeavesPausedKeysWaiting(t *testing.T) {
	onEverySource(t, func(t *testing.T, source string) {
		var w *world
		var fixedAt time.Time
		charges := map[string]int{}
		charge := consumer.Once(func(_ context.Context, m raw) error {
			charges[m.Raw]++
			return map[bool]error{true: answered(504)}[w.Now().Before(fixedAt)]
		}, consumer.OnceOptions[[]byte]{})
		w = newWorld(t, source+", concurrency: 1", func(ctx context.Context, m raw) error {
			if err := charge(ctx, m); err != nil {
				return fmt.Errorf("charge: %w", err)
			}
			return nil
		})
		fixedAt = w.Now().Add(5 * time.Minute)
		w.send(numbered("payment-", 40)...)
		require.NoError(t, w.RunFor(t.Context(), 20*time.Second))
		ended, err := brake.Resume(t.Context(), w.rows(), w.Now())
		require.NoError(t, err)
		assert.Empty(t, ended)
		row, err := w.rows().Brake(t.Context())
		require.NoError(t, err)
		assert.Len(t, brake.Holding(row, w.Now()), 1, "status still shows the pause")
		w.drain()
		assert.Len(t, charges, 40)
		for _, l := range w.letters() {
			assert.Equal(t, letter.Unknown, l.Reason)
		}
	})
}

func TestADeathOnTheLastAttemptIsUnknown(t *testing.T) {
	exit := func(ctx context.Context) { memstack.ProcessOf(ctx).Exit() }
	kill := func(ctx context.Context) { memstack.ProcessOf(ctx).Kill() }
	// A crash is charged only to a message that runs alone, so those two first die before Once.
	for name, c := range map[string]struct{ before, within func(context.Context) }{
		"panic":   {nil, func(context.Context) { panic("oh no") }},
		"hang":    {nil, func(ctx context.Context) { <-memstack.ProcessOf(ctx).Ended() }},
		"worker":  {exit, exit},
		"sandbox": {kill, kill},
	} {
		for _, onExhausted := range []string{"dead-letter", "discard"} {
			t.Run(name+" "+onExhausted, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var runs, charges atomic.Int32
					reserve := consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})
					charge := consumer.Once(func(ctx context.Context, m raw) error {
						err := reserve(ctx, m) // which finishes, and must not hide the open step around it
						if charges.Add(1) == 1 {
							c.within(ctx)
						}
						return err
					}, consumer.OnceOptions[[]byte]{Key: byBody})
					w := newWorld(t, "retry: {attempts: 1, on_exhausted: "+onExhausted+"}", func(ctx context.Context, m raw) error {
						if runs.Add(1) == 1 && c.before != nil {
							c.before(ctx)
							return memstack.ErrCrashed
						}
						return charge(ctx, m)
					})
					w.send("a")
					w.drain()
					l := w.onlyLetter()
					assert.Equal(t, []any{letter.Unknown, ledger.HashKey("key a"), int32(1)}, []any{l.Reason, l.OnceKey, charges.Load()})

					require.NoError(t, w.Sender().SendEnvelopes(t.Context(), []handoff.Envelope{{Replay: 1, UnknownAt: ledger.FailureOf(l).RanAt, Born: w.Now(), Message: l.Message}}, w.Now())[0])
					w.drain()
					assert.EqualValues(t, 2, charges.Load(), "one replay runs it")
				})
			})
		}
	}
}

func TestADeathAfterAFinishedStepIsNotUnknown(t *testing.T) {
	for reason, die := range map[letter.Reason]func(context.Context){
		letter.Exhausted: func(context.Context) { panic("oh no") },
		letter.Crashed:   func(ctx context.Context) { memstack.ProcessOf(ctx).Exit() },
	} {
		charge := consumer.Once(func(context.Context, raw) error { return nil }, consumer.OnceOptions[[]byte]{})
		w := newWorld(t, "retry: {attempts: 1}", func(ctx context.Context, m raw) error {
			defer die(ctx)
			return charge(ctx, m)
		})
		w.send("a")
		w.drain()
		assert.Equal(t, reason, w.onlyLetter().Reason)
	}
}

func TestASuccessBetweenUnknownOutcomesPreventsAPause(t *testing.T) {
	w := newWorld(t, "concurrency: 1", consumer.Once(failing(answered(504), "m1", "m2", "m4", "m5", "m7", "m8"), consumer.OnceOptions[[]byte]{}))
	w.send(ten()...)
	w.drain()
	assert.Len(t, w.letters(), 6)
	assert.Len(t, w.runs, 10)
}

func TestEachKindOfDeathKeepsItsDiagnosis(t *testing.T) {
	for says, die := range map[string]func(context.Context) error{
		"panic: oh no":        func(context.Context) error { panic("oh no") },
		"deadline exceeded":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"ignored its timeout": func(ctx context.Context) error { <-memstack.ProcessOf(ctx).Ended(); return nil },
		"exit status 1":       func(ctx context.Context) error { memstack.ProcessOf(ctx).Exit(); return nil },
		"loses the sandbox":   func(ctx context.Context) error { memstack.ProcessOf(ctx).Kill(); return nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newOnceWorld(t, "", consumer.OnceOptions[[]byte]{}, func(ctx context.Context, _ int) error { return die(ctx) })
			w.send("a")
			w.drain()
			l := w.onlyLetter()
			assert.Equal(t, letter.Unknown, l.Reason)
			assert.Contains(t, l.Cause, says)
			if says == "panic: oh no" || says == "ignored its timeout" {
				assert.Contains(t, l.Stack, "once_unknown_test.go")
			}
		})
	}
}

func TestTheNeighboursOfACrashPointToItsCulprit(t *testing.T) {
	const size, culprit = 10, 7
	var running sync.WaitGroup
	running.Add(size)
	w := newWorld(t, "concurrency: 10", consumer.Once(func(ctx context.Context, m raw) error {
		running.Done()
		running.Wait()
		if m.Raw == strconv.Itoa(culprit) {
			memstack.ProcessOf(ctx).Panic("card 1234 is odd", culprit)
		}
		<-memstack.ProcessOf(ctx).Ended()
		return nil
	}, consumer.OnceOptions[[]byte]{}))
	ids := w.send("0", "1", "2", "3", "4", "5", "6", "7", "8", "9")
	w.drain()
	byID := map[string]letter.Letter{}
	for _, l := range w.letters() {
		byID[l.ID] = l
	}
	require.Len(t, byID, size)
	guilty := byID[ids[culprit]]
	assert.Contains(t, guilty.Cause, "in main.handle: the process crashed: panic: card")
	assert.Contains(t, guilty.Stack, "main.handle")
	for id, l := range byID {
		if assert.Equal(t, letter.Unknown, l.Reason); id != guilty.ID {
			assert.Contains(t, l.Cause, guilty.CauseID)
			assert.Contains(t, l.Error, guilty.ID)
			assert.NotContains(t, l.Error+l.Stack, "card")
		}
	}
}

func TestAnEffectThatAnOperatorRecordsMakesResendsDuplicates(t *testing.T) {
	charges := 0
	c := consumertest.New(t, consumer.Once(func(context.Context, raw) error {
		charges++
		return answered(504)
	}, consumer.OnceOptions[[]byte]{Key: byBody}), consumertest.WithSettings("{sqs: {fifo: true}, strict_order: true}"))
	payment := consumertest.Message{Key: "account", Body: "p-1"}
	got := c.Run(payment, payment)
	require.True(t, got[1].Parked)

	resend := c.Discard(got[0].Letter)[1]
	require.NotNil(t, resend.Letter, "a plain discard settles nothing")
	assert.Contains(t, resend.Letter.Cause, "the key of another message")
	c.DiscardAsDone(resend.Letter)
	assert.True(t, c.Run(payment)[0].Skipped)
	assert.Equal(t, 1, charges)
}
