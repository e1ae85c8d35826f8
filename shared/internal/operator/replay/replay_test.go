package replay_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/message"
)

var waiting = replay.Options{By: "on call", Wait: true}

func allResolved(w *world) map[ledger.Status]int {
	return map[ledger.Status]int{ledger.StatusResolved: len(w.letters)}
}

func eachOrdering(t *testing.T, test func(t *testing.T, ordered bool)) {
	t.Parallel()
	for _, ordered := range []bool{false, true} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) { test(t, ordered) })
	}
}

func TestAFixedBugResolvesEveryLetterOnce(t *testing.T) {
	eachOrdering(t, func(t *testing.T, ordered bool) {
		w := newWorld(t, 500, 3)
		w.ordered = ordered
		var phases []replay.Phase
		o := waiting
		o.Progress = func(p replay.Progress) { phases = append(phases, p.Phase) }
		final, err := w.replay(o)
		require.NoError(t, err)
		assert.Equal(t, replay.Progress{Phase: replay.Done, Selected: 500, Sent: 500, Succeeded: 500}, final)
		assert.Equal(t, []replay.Phase{replay.Trial, replay.Sending, replay.Waiting}, slices.Compact(phases))
		assert.Equal(t, allResolved(w), w.statuses())
		assert.Equal(t, "on call", w.records()["00007"].Log[0].By)
		assert.Zero(t, w.sent[0].History, "a fresh attempt budget")

		_, err = w.replay(waiting)
		require.NoError(t, err)
		assert.Len(t, w.sent, 500)
	})
}

func TestABugThatIsStillThereStopsTheTrial(t *testing.T) {
	eachOrdering(t, func(t *testing.T, ordered bool) {
		for _, causes := range []int{1, 3, 500} {
			w := newWorld(t, 10000, causes)
			w.ordered, w.verdict = ordered, always(ledger.DeadLettered)
			final, err := w.replay(replay.Options{Rate: math.Inf(1)})
			require.ErrorIs(t, err, replay.ErrFailedAgain)
			assert.LessOrEqual(t, len(w.sent), replay.MaxTrial)
			assert.Equal(t, replay.Stopped, final.Phase)
			assert.Equal(t, []replay.Failure{{Consumer: consumer, Cause: "still broken", Count: len(w.sent), Example: w.sent[0].Message.ID}}, final.Failures)
			assert.Equal(t, map[ledger.Status]int{ledger.StatusOpen: 10000}, w.statuses())
		}
	})
}

func TestTheTrialFindsARareCauseThatIsNotFixed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1000, 1)
	w.letters[999].CauseID = "rare"
	w.verdict = failing(func(id string) bool { return id == "00999" })
	_, err := w.replay(waiting)
	require.ErrorIs(t, err, replay.ErrFailedAgain)
	assert.LessOrEqual(t, len(w.sent), replay.MaxTrial)
}

func failing(fails func(id string) bool) func(handoff.Envelope) ledger.Ending {
	return func(e handoff.Envelope) ledger.Ending {
		if fails(e.Message.ID) {
			return ledger.DeadLettered
		}
		return ledger.Handled
	}
}

func TestFailuresAfterTheTrialStopTheRest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2000, 1)
	w.verdict = failing(func(id string) bool { return id >= "00500" })
	final, err := w.replay(replay.Options{Rate: 200})
	require.ErrorIs(t, err, replay.ErrFailedAgain)
	assert.LessOrEqual(t, final.Sent, 500+200)

	w.verdict = always(ledger.Handled)
	_, err = w.replay(waiting)
	require.NoError(t, err)
	assert.Equal(t, allResolved(w), w.statuses())
	assert.Equal(t, 2, w.records()["00500"].Claim.Replay)
}

func TestToleratedFailuresAreStillReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	w.verdict = failing(func(id string) bool { return id < "00003" })
	final, err := w.replay(replay.Options{Wait: true, Tolerate: 3})
	require.ErrorIs(t, err, replay.ErrFailedAgain)
	assert.Equal(t, []int{97, 3, 0}, []int{final.Succeeded, final.FailedAgain, final.Unsent})
}

func TestTheRateIsKept(t *testing.T) {
	t.Parallel()
	for rate, n := range map[float64]int{0.5: 200, 20: 200, 1500: 6000} {
		w := newWorld(t, n, 1)
		_, err := w.replay(replay.Options{Rate: rate})
		require.NoError(t, err)
		want := float64(n) / rate
		assert.InDelta(t, want, w.now.Sub(dawn).Seconds(), max(want/20, 0.6), "the trial and the window's growth take half a second")
	}
}

func TestTheRateBoundsTheLettersThatAwaitAnOutcome(t *testing.T) {
	t.Parallel()
	for rate, window := range map[float64]int{10: replay.MinWindow, replay.DefaultRate: replay.MinWindow, 700: 700, math.Inf(1): replay.MaxWindow} {
		w := newWorld(t, 5000, 1)
		w.verdict = func(e handoff.Envelope) ledger.Ending {
			if e.Message.ID < fmt.Sprintf("%05d", window) {
				return ledger.Handled
			}
			return ""
		}
		final, err := w.replay(replay.Options{Rate: rate, Timeout: 30 * time.Second})
		require.ErrorIs(t, err, replay.ErrNoAnswer)
		assert.Equal(t, window, final.Pending, rate)
	}
}

func TestAKeysOrderSurvivesItsTopicBeingMadeAgain(t *testing.T) {
	t.Parallel()
	for name, replayed := range map[string]int{"first failures": 0, "after a failed trial": 2} {
		offsets := []int64{7, 90, 100, 0, 7, 95, 200, 3}
		w := newWorld(t, len(offsets), 1)
		w.ordered = true
		for i, offset := range offsets {
			l := &w.letters[i]
			l.FailedAt = dawn.Add(time.Duration(i-30) * time.Minute)
			l.Message.Key, l.Message.Origin = "key", message.Origin{Source: message.Kafka, SentAt: l.FailedAt, Kafka: message.KafkaOrigin{Offset: offset}}
			if i < replayed {
				l.Replay, l.FailedAt = 1, l.FailedAt.Add(20*time.Minute)
			}
		}
		_, err := w.replay(waiting)
		require.NoError(t, err)
		assert.Len(t, w.sent, len(offsets))
		assert.IsIncreasing(t, w.sentIDs(), name)
	}
}

func TestAKeysLettersGoInTheirOriginalOrder(t *testing.T) {
	t.Parallel()
	for source, place := range map[string]func(*message.Origin, int){
		"kafka": func(o *message.Origin, i int) { o.Source, o.Kafka.Offset = message.Kafka, int64(i) },
		"fifo": func(o *message.Origin, i int) {
			o.SQS = message.SystemAttributes(fmt.Sprintf(`{"SequenceNumber":"%d00000000000000000000"}`, i+1))
		},
	} {
		w := newWorld(t, 200, 3)
		w.ordered = true
		for i := range w.letters {
			origin := &w.letters[i].Message.Origin
			place(origin, i)
			origin.SentAt = dawn.Add(-time.Duration(i*7919%200) * time.Second) // producers' clocks disagree
		}
		_, err := w.replay(waiting)
		require.NoError(t, err)
		last := map[string]string{}
		for _, e := range w.sent {
			require.Greater(t, e.Message.ID, last[e.Message.Key], source)
			last[e.Message.Key] = e.Message.ID
		}
		assert.Len(t, w.sent, 200)
	}
}

func TestAKillAtAnyCallLosesNothing(t *testing.T) {
	eachOrdering(t, func(t *testing.T, ordered bool) {
		for survived := 0; ; survived++ {
			w, calls := newWorld(t, 25, 2), 0
			w.ordered = ordered
			w.before = func(string) error {
				if calls++; calls > survived {
					return errDown
				}
				return nil
			}
			if _, err := w.replay(waiting); err == nil {
				require.Greater(t, survived, 75)
				return
			}
			w.before = func(string) error { return nil }
			_, err := w.replay(waiting)
			require.NoError(t, err, survived)
			require.Equal(t, allResolved(w), w.statuses(), survived)
		}
	})
}

func TestAnInterruptLeavesNothingHalfSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w.before = func(call string) error {
		if call == "send" && len(w.sent) == 40 {
			interrupt()
		}
		return nil
	}
	final, err := w.run(ctx, w.selection(), waiting)
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, w.sent, final.Sent)

	stopped := w.now
	_, err = w.replay(waiting)
	require.NoError(t, err)
	assert.Len(t, w.sent, 100)
	assert.Less(t, w.now.Sub(stopped), replay.Lease)
}

func TestASecondOperatorAtAnyMomentSendsNothingTwice(t *testing.T) {
	eachOrdering(t, func(t *testing.T, ordered bool) {
		for moment, reached := 0, true; reached; moment++ {
			w, reads := newWorld(t, 40, 2), 0
			w.ordered, reached = ordered, false
			frozen := w.selection()
			// The other runs right after a read, so that what was read is stale.
			w.before = func(call string) (err error) {
				if call == "get" {
					if reads++; reads == moment+1 {
						reached = true
						_, err = w.run(t.Context(), frozen, replay.Options{})
					}
				}
				return err
			}
			_, err := w.run(t.Context(), frozen, waiting)
			require.NoError(t, err)
			require.NoError(t, w.Sleep(t.Context(), 0))
			require.Len(t, w.sent, 40, moment)
			require.Equal(t, allResolved(w), w.statuses(), moment)
		}
	})
}

func TestAnotherOperatorsFailuresStopThisRunToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	w.verdict = always(ledger.DeadLettered)
	frozen := w.selection()
	first, err := w.run(t.Context(), frozen, waiting)
	require.ErrorIs(t, err, replay.ErrFailedAgain)
	second, err := w.run(t.Context(), frozen, waiting)
	require.ErrorIs(t, err, replay.ErrFailedAgain)
	assert.EqualError(t, err, "letters failed again: 10 that another run sent")
	assert.Empty(t, second.Failures)
	assert.Equal(t, first.Failures, second.OthersFailures)
	ids := w.sentIDs()
	assert.Equal(t, slices.Compact(slices.Sorted(slices.Values(ids))), ids)
	assert.LessOrEqual(t, len(ids), replay.MaxTrial)
}

func TestALetterDiscardedAfterTheSelectionStays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, 1)
	frozen := w.selection()
	require.NoError(t, w.book().SaveRecord(t.Context(), "00001", new(ledger.ReplayRecord{}.With(ledger.Action{Kind: ledger.ActionDiscard, At: dawn}))))
	final, err := w.run(t.Context(), frozen, waiting)
	require.NoError(t, err)
	assert.Equal(t, []string{"00000", "00002"}, w.sentIDs())
	assert.Equal(t, 1, final.Skipped)
}

func TestARefusedSendLeavesTheLetterOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, 1)
	w.before = func(call string) error { return map[string]error{"send": errDown}[call] }
	_, err := w.replay(waiting)
	require.ErrorIs(t, err, errDown)
	assert.Equal(t, map[ledger.Status]int{ledger.StatusOpen: 3}, w.statuses())
}

func TestASendWhoseReplyWasLostIsNotCalledUnsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, 1)
	w.reply = &smithy.OperationError{ServiceID: "SQS", Err: io.ErrUnexpectedEOF}
	final, err := w.replay(waiting)
	require.ErrorContains(t, err, "may have been sent")
	assert.Equal(t, []int{0, 3, 0, 3}, []int{final.Sent, final.Unconfirmed, final.Unsent, final.MayRunTwice})
	assert.Equal(t, map[ledger.Status]int{ledger.StatusReplaying: 3}, w.statuses())

	w.reply = nil
	_, err = w.replay(waiting)
	require.NoError(t, err)
	assert.Len(t, w.sent, 3, "none is sent twice")
	final, err = final.Refresh(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{3, 3, 0}, []int{final.Sent, final.Succeeded, final.Unconfirmed})
}

func TestAStoppedRunsFiguresFollowItsLetters(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	w.verdict = func(e handoff.Envelope) ledger.Ending {
		if stop(); e.Message.ID < "00004" {
			return ledger.DeadLettered
		}
		return ""
	}
	final, err := w.run(ctx, w.selection(), waiting)
	require.ErrorIs(t, err, context.Canceled)
	assert.NotContains(t, err.Error(), "context")
	assert.Equal(t, []int{4, 6}, []int{final.FailedAgain, final.Pending})

	w.verdict = always(ledger.DeadLettered)
	require.NoError(t, w.Sleep(t.Context(), time.Second))
	later, err := final.Refresh(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{10, 10, 0, 90}, []int{later.FailedAgain, later.Failures[0].Count, later.Pending, later.Unsent})
	assert.False(t, later.Unsettled())
	assert.Equal(t, 4, final.Failures[0].Count)
}

func TestSilenceEndsARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 100, 1)
	w.verdict = always("")
	final, err := w.replay(replay.Options{Timeout: time.Minute})
	require.ErrorIs(t, err, replay.ErrNoAnswer)
	assert.InDelta(t, 60, w.now.Sub(dawn).Seconds(), 5)
	assert.Equal(t, map[ledger.Status]int{ledger.StatusReplaying: final.Pending, ledger.StatusOpen: final.Unsent}, w.statuses())
	assert.LessOrEqual(t, final.Sent, replay.MaxTrial)
}

func TestAReplayThatWasRedrivenOrDiscardedHasFailed(t *testing.T) {
	t.Parallel()
	for ending, says := range map[ledger.Ending]string{"": "without the consumer's verdict", ledger.Discarded: "on_exhausted"} {
		w := newWorld(t, 1, 1)
		w.verdict = always(ending)
		w.inquire = func(context.Context, string, time.Time) (map[string]int, error) {
			return map[string]int{"00000": 1}, nil
		}
		final, err := w.replay(waiting)
		require.ErrorIs(t, err, replay.ErrFailedAgain)
		assert.Contains(t, final.Failures[0].Cause, says)
	}
}
