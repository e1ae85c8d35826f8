package sim

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/test/asitem"
	"github.com/siding-dlq/siding/shared/settings"
)

type body struct {
	Name string `json:"name"`
}

var errScripted, errDown = errors.New("as the script says"), errors.New("the payment was not taken")

var dependency = &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 443}

// outageErrors are typed, and flattened to text. They are only values: nothing is dialled.
var outageErrors = map[Act][]error{
	NotServed: {
		&net.OpError{Op: "dial", Net: "tcp", Addr: dependency, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)},
		errors.New("charge the card: dial tcp 10.0.0.1:443: connect: connection refused"),
	},
	InDoubt: {
		&net.OpError{Op: "read", Net: "tcp", Addr: dependency, Err: os.ErrDeadlineExceeded},
		consumer.CheckResponse(&http.Response{StatusCode: http.StatusInternalServerError}),
	},
}

// handlerFor returns a handler that follows each message's script and records its runs.
func (w *simulation) handlerFor(handling settings.Handling) engine.Handler {
	return wrapped(w.breakage.Handler, func(ctx context.Context, call engine.Call) error {
		run := w.history.begin(ctx, call)
		run.index = call.Run.Turn().Index
		w.prepare(run, &call)
		defer func() { w.history.end(run, memstack.ProcessOf(ctx).Alive()) }()
		var handler consumer.Handler[body] = func(ctx context.Context, m consumer.Message[body]) error {
			if w.has(onceStep) {
				if err := w.stepUnderOnce(ctx, m, run); err != nil {
					return err
				}
			}
			run.Act = w.actOf(w.history.trace(m.Body.Name), run)
			return w.act(ctx, run)
		}
		if w.has(onceWhole) {
			handler = w.underOnce(handler, run)
		}
		err := adapt.Handler(handler)(handling)(context.WithValue(ctx, runKey{}, run), call)
		run.Paused = err != nil && strings.Contains(err.Error(), "Once is paused")
		return err
	})
}

// prepare makes a call's body one that the scripted handler can read.
func (w *simulation) prepare(run *Run, call *engine.Call) {
	if w.has(dynamoDB) {
		call.Message = new(*call.Message)
		call.Message.Body = asitem.Body(call.Message.Body)
	}
	run.Act = Garble // unless the body decodes
}

// heldRuns is how many more times than its attempts a passing fault shows. A held message's attempt
// does not rise, so it would otherwise never pass.
const heldRuns = 3

func (w *simulation) actOf(l *Trace, run *Run) Act {
	switch {
	case run.Replay > l.BadReplays:
		return Succeed
	case run.Replay > 0:
		return Reject
	case run.Attempt <= l.Times && run.earlier-heldRuns < l.Times:
		return l.Act
	case l.InOutage && w.Outage.now():
		return w.Outage.kindNow()
	default:
		return Succeed
	}
}

func (w *simulation) act(ctx context.Context, run *Run) error {
	d, process := w.diceFor(run.Name, strconv.Itoa(run.Attempt)), memstack.ProcessOf(ctx)
	longest := pick(d, 10*time.Millisecond, handlerTimeout/2)
	if w.has(steady) {
		longest = 10 * time.Millisecond
	}
	if !pass(ctx, time.Microsecond+d.upTo(longest)) {
		if run.Act = ""; process.Alive() {
			run.Act = Overrun // a slow ledger left it too little time
		}
		return cmp.Or(ctx.Err(), memstack.ErrCrashed)
	}
	switch run.Act {
	case Succeed:
		if w.occurs(kills, d) {
			w.history.fault(ctx, kill(process, d)+" in the handler", true)
			w.history.noteKill(ctx)
			if run.MayHaveRun && w.history.runsAlone(run) {
				w.history.note(event{at: elapsed(), subjects: []string{run.Name}, text: "killed while it ran again, alone", kill: true})
			}
		}
		return nil
	case Panic:
		panic(errScripted)
	case Overrun:
		pass(ctx, time.Hour)
		time.Sleep(d.upTo(time.Millisecond))
		return context.DeadlineExceeded
	case Hang:
		<-process.Ended()
	case Crash:
		if w.has(crashReport) {
			process.Panic(errScripted.Error(), run.index)
		}
		process.Exit()
	case CrashSandbox:
		process.Kill()
	default:
	}
	return w.errorOf(run, d)
}

func (w *simulation) errorOf(run *Run, d dice) error {
	switch run.Act {
	case Postpone:
		return consumer.RetryAfter(pick(d, 0, 5*time.Second), errScripted)
	case Reject:
		return consumer.Permanent(errScripted)
	case Unavailable:
		return consumer.Unavailable(errDown)
	case NotServed, InDoubt:
		return pick(diceOf(w.Seed, "error"), outageErrors[run.Act]...)
	case LoseAnswer:
		return consumer.CheckResponse(&http.Response{StatusCode: http.StatusGatewayTimeout})
	case Down:
		return errDown
	default:
		return errScripted
	}
}

// noticeHandler is the dead-letter handler.
func (w *simulation) noticeHandler(settings.Handling) engine.Handler {
	return func(ctx context.Context, call engine.Call) error {
		w.history.notice(*call.Message)
		return ctx.Err()
	}
}

// flush is the consumer's hook.
func (w *simulation) flush(ctx context.Context) error {
	if d := deliveryOf(ctx); memstack.ProcessOf(ctx).Alive() {
		w.history.saw(hook)
		d.hooks.Add(1)
	}
	return nil
}
