package sim

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

type body struct {
	Name string `json:"name"`
}

var errScripted = errors.New("as the script says")

// handlerFor returns a handler that follows each message's script and records its runs.
func (w *simulation) handlerFor(handling settings.Handling) engine.Handler {
	return wrapped(w.breakage.Handler, func(ctx context.Context, call engine.Call) error {
		run := w.history.begin(memstack.ProcessOf(ctx), call)
		run.Act = Garble // unless the body decodes
		defer func() { w.history.end(run, memstack.ProcessOf(ctx).Alive()) }()
		var handler consumer.Handler[body] = func(ctx context.Context, m consumer.Message[body]) error {
			run.Act = w.history.trace(m.Body.Name).actAt(m.Attempt, call.Replay)
			return w.act(ctx, run)
		}
		if w.Once {
			handler = w.underOnce(handler, run)
		}
		return adapt.Handler(handler)(handling)(ctx, call)
	})
}

func (s *Script) actAt(attempt, replay int) Act {
	switch {
	case replay > s.BadReplays:
		return Succeed
	case replay > 0:
		return Reject
	case attempt <= s.Times || (Period{s.From, s.Until}).now():
		return s.Act
	default:
		return Succeed
	}
}

func (w *simulation) act(ctx context.Context, run *Run) error {
	d, process := w.diceFor(run.Name, run.Attempt), memstack.ProcessOf(ctx)
	longest := pick(d, 10*time.Millisecond, handlerTimeout/2)
	if w.Incident.Act != "" {
		longest = 10 * time.Millisecond // see invocationTime
	}
	if !pass(ctx, time.Microsecond+d.upTo(longest)) {
		run.Act = ""
		return memstack.ErrCrashed
	}
	switch run.Act {
	case Succeed:
		if w.Faults.occurs(d) && d.oneIn(3) {
			w.history.fault(ctx, kill(process, d)+" in the handler")
			w.history.noteKill(ctx)
			if run.MayHaveRun && w.history.runsAlone(run) {
				w.history.note(event{at: elapsed(), subjects: []string{run.Name}, text: "killed while it ran again, alone", kill: true})
			}
		}
		return nil
	case Postpone:
		return consumer.RetryAfter(pick(d, 0, 5*time.Second), errScripted)
	case Reject:
		return consumer.Permanent(errScripted)
	case Unavailable:
		return consumer.Unavailable(errScripted)
	case Unreachable:
		return &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case Panic:
		panic(errScripted)
	case Overrun:
		pass(ctx, time.Hour)
		time.Sleep(d.upTo(time.Millisecond))
		return context.DeadlineExceeded
	case Hang:
		<-process.Ended()
	case Crash:
		process.Exit()
	case CrashSandbox:
		process.Kill()
	default:
	}
	return errScripted
}

// noticeHandler is the dead-letter handler.
func (w *simulation) noticeHandler(settings.Handling) engine.Handler {
	return func(ctx context.Context, call engine.Call) error {
		w.history.notice(call.Message)
		return ctx.Err()
	}
}
