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
	Message message.Message
	Attempt int
	Replay  int
	// MayHaveRun is as in consumer.Message.
	MayHaveRun bool
	// Logger returns the run's logger. It is a function because most runs never log.
	Logger func() *slog.Logger
	// Run gives what consumer.Once needs.
	Run interface{ Turn() Turn }
}

// call runs the handler once and reports how that ended.
func (inv *invocation) call(d *Delivery, on *guard, isAlone bool) retry.Result {
	handling := inv.Settings.Handling
	attempt := d.History.NextAttempt()
	id, trace, replay := d.Message.ID, d.Message.TraceHeader, d.Replay // an abandoned handler may log late
	started := inv.Now()
	run := &currentRun{runContext: runContext{parent: inv.handlerCtx, deadline: time.Now().Add(handling.Timeout)}, inv: inv, delivery: d, started: started}
	defer run.end()
	call := Call{d.Message, attempt, d.Replay, d.mayHaveRun(), func() *slog.Logger { return inv.loggerFor(id, trace, replay).With("attempt", attempt) }, run}

	if d.RandomID || isAlone {
		inv.saveDetail(d, isAlone)
	}
	flags := running
	if isAlone {
		flags |= alone
	}
	if inv.engine.used.Load() || inv.engine.used.Swap(true) {
		flags |= afterOthers
	}
	inv.update(d, flags, alone|afterOthers)
	result, returned := on.run(job{run, inv.Handler, call, d.Index}, handling.Timeout+inv.grace())
	if !returned {
		d.Abandoned = true
		inv.mustExit.Store(true)
		text := fmt.Sprintf("the handler ignored its timeout of %s and was abandoned", handling.Timeout)
		result = failed(letter.OutcomeTimedOut, text, retry.Abandoned, stacksOf(d.Index))
	}
	if d.Abandoned || result.Outcome == letter.OutcomePanicked {
		on.close() // its goroutine is stuck, or may have exited
	}
	result.Uncertain = !isAlone && len(inv.deliveries) > 1
	result.Attempt, result.RequestID = attempt, inv.requestID
	result.StartedAt, result.DurationMS = started.UTC(), inv.Now().Sub(started).Milliseconds()
	return result
}

// grace is how long a handler has to return after its timeout, before it is abandoned.
func (inv *invocation) grace() time.Duration {
	return min(inv.Settings.Handling.Reserve/graceShare, maxGrace)
}

func failed(outcome letter.Outcome, text, errorType, stack string) retry.Result {
	return retry.Result{Run: letter.Run{Outcome: outcome, Failure: letter.NewFailure(text, errorType, stack)}}
}
