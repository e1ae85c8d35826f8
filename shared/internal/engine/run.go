package engine

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// Handler decodes a message and runs the user's handler on it.
type Handler func(context.Context, Call) error

// Call is the input of one run.
type Call struct {
	// Message must not be changed, because it is also what is retried and archived. To pass on a changed message, copy it.
	Message *message.Message
	Attempt int
	Replay  int
	// MayHaveRun is as in consumer.Message.
	MayHaveRun bool
	// WasHeld is set if the message has been held since its last run.
	WasHeld bool
	// Logger returns the run's logger. It is a function because most runs never log.
	Logger func() *slog.Logger
	// Run gives what consumer.Once needs.
	Run interface{ Turn() Turn }
}

// run calls the handler once, and records the result for each of the deliveries. It counts no attempt; the judge does that.
func (inv *invocation) run(deliveries []*delivery, r *runner) {
	timeout, began := inv.Settings.Handling.Timeout, inv.Now()
	used := inv.engine.used.Load() || inv.engine.used.Swap(true)
	for _, d := range deliveries {
		inv.move(d, started{r.alone, used})
	}
	first := deliveries[0]
	// An abandoned handler may still use these values later, so they must not refer to anything that changes.
	in, history := first.Input, first.history()
	current := &currentRun{runContext: runContext{parent: inv.handlerCtx, deadline: time.Now().Add(timeout)}, inv: inv, input: in, history: history, started: began}
	current.alone = r.alone
	defer current.end()
	j := r.next()
	j.ctx, j.handler, j.index = current, inv.Handler, in.Index
	if inv.BatchHandler == nil {
		j.call = inv.callOf(first, current)
	} else {
		j.batch = inv.batchJobOf(deliveries)
	}

	var result retry.Result
	hasReturned := r.run(timeout + inv.grace())
	if hasReturned {
		result = j.result
	} else {
		for _, d := range deliveries {
			inv.abandoned.Store(d.Input, true)
		}
		if inv.hung.Store(true); inv.turns != nil {
			inv.turns.Close() // so that the next worker can start
		}
		text := fmt.Sprintf("the handler ignored its timeout of %s and was abandoned", timeout)
		result = failed(letter.OutcomeTimedOut, text, retry.Abandoned, stacksOf(in.Index))
		result.Kind = retry.Other
	}
	current.open.noteIn(&result)
	if !hasReturned || result.Outcome == letter.OutcomePanicked {
		r.close() // its goroutine is stuck, or may have exited
	}
	switch {
	case j.batch == nil:
		inv.end(first, &result, began)
	case hasReturned:
		inv.endCall(deliveries, result, j.batch.own, began)
	default:
		inv.endCall(deliveries, result, nil, began)
	}
}

func (inv *invocation) callOf(d *delivery, run interface{ Turn() Turn }) Call {
	in, attempt := d.Input, d.history().NextAttempt()
	return Call{
		Message: &in.Message, Attempt: attempt, Replay: in.Replay, MayHaveRun: d.mayHaveRun(), WasHeld: d.history().Held != "", Run: run,
		Logger: func() *slog.Logger {
			return inv.loggerFor(in.Message.ID, in.Message.TraceHeader, in.Replay).With("attempt", attempt)
		},
	}
}

// end records the result of a delivery's run.
func (inv *invocation) end(d *delivery, result *retry.Result, began time.Time) {
	history := d.history()
	if result.Outcome == letter.OutcomeHandled {
		for last := inv.lastSuccess.Load(); last < began.UnixNano() && !inv.lastSuccess.CompareAndSwap(last, began.UnixNano()); {
			last = inv.lastSuccess.Load()
		}
		// If the message failed only as part of a shared call, it may never have been at fault. Its success then does not show
		// that the cause has recovered.
		if inv.Brake != nil && len(history.Runs) > 0 && (!history.Shared || history.Held != "") {
			inv.Brake.Recovered(history.Last().ToCause(), history.Held != "")
		}
		inv.move(d, ended{})
		return
	}
	own := *result
	own.Attempt, own.RequestID, own.Uncertain = history.NextAttempt(), inv.requestID, !d.state.Alone && len(inv.deliveries) > 1
	own.StartedAt, own.EndedAt = began.UTC(), inv.Now().UTC()
	own.DurationMS = own.EndedAt.Sub(began).Milliseconds()
	inv.move(d, ended{&own})
	if (own.Failed() && !own.IsRepeat) || own.Outcome == letter.OutcomeMalformed || own.Outcome == letter.OutcomeUnknown {
		inv.logRun(d, own)
	}
}

// isHung reports whether this worker has abandoned d's handler, which may still be running.
func (inv *invocation) isHung(d *delivery) bool {
	if !inv.hung.Load() {
		return false
	}
	_, abandoned := inv.abandoned.Load(d.Input)
	return abandoned
}

// mayHaveRun reports whether there is any sign of an earlier run.
func (d *delivery) mayHaveRun() bool {
	return len(d.history().Runs) > 0 || d.Replay > 0 || d.Suspect != nil || d.state.Deaths > 0 || d.state.Undone || d.Redelivered
}

// grace is how long a handler has to return after its timeout, before it is abandoned.
func (inv *invocation) grace() time.Duration {
	return min(inv.Settings.Handling.Reserve/graceShare, maxGrace)
}

func failed(outcome letter.Outcome, text, errorType, stack string) retry.Result {
	return retry.Result{Run: letter.Run{Outcome: outcome, Failure: letter.NewFailure(text, errorType, stack)}}
}
