package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
)

// collision is in the error of a Once that meets another's key.
const collision = "ShareKeys"

// runKey is the context key of the Run that makes a call.
type runKey struct{}

// underOnce wraps the handler of one run in Once, with a letter for an unknown outcome.
func (w *simulation) underOnce(h consumer.Handler[body], run *Run) consumer.Handler[body] {
	trace := w.history.trace(run.Name)
	o := consumer.OnceOptions[body]{Key: func(consumer.Message[body]) string { return trace.OnceKey }, Scope: trace.Scope}
	guarded := consumer.Once(h, o)
	if trace.IsRefund {
		guarded = consumer.Once(h, o)
	}
	return func(ctx context.Context, m consumer.Message[body]) error {
		run.Act = ""
		err := guarded(ctx, m)
		if err == nil && run.Act == "" {
			run.Act = Duplicate
		} else if err != nil && strings.Contains(err.Error(), collision) {
			run.Act = Reject
		}
		return err
	}
}

// stepUnderOnce runs the first of a handler's two steps, which always succeeds.
func (w *simulation) stepUnderOnce(ctx context.Context, m consumer.Message[body], run *Run) error {
	run.Act, run.InStep = "", true
	defer func() { run.InStep = !memstack.ProcessOf(ctx).Alive() }()
	err := consumer.Once(func(context.Context, consumer.Message[body]) error {
		run.Step = Succeed
		return nil
	}, consumer.OnceOptions[body]{Key: func(m consumer.Message[body]) string { return "step " + m.Body.Name }})(ctx, m)
	if err == nil && run.Step == "" {
		run.Step = Duplicate
	}
	return err
}

// watchOnce notes a failed call, if it was a write by Once.
func (h *History) watchOnce(call memstack.Call) {
	if run, ok := call.Context.Value(runKey{}).(*Run); ok && len(call.Entries) == 1 && strings.Contains(call.Entries[0].ID, "#once#") {
		h.mu.Lock()
		defer h.mu.Unlock()
		run.Unrecorded = true
	}
}

// noteKillInOnce records a kill during one of Once's calls, which looks like a kill in the handler.
func (h *History) noteKillInOnce(call memstack.Call) {
	if run, ok := call.Context.Value(runKey{}).(*Run); ok && run.MayHaveRun && h.runsAlone(run) {
		h.note(event{at: elapsed(), subjects: []string{run.Name}, text: "killed in Once while it ran again, alone", kill: true})
	}
}

// runsOf returns the runs of all messages with the same key as one, and those messages.
func (h *History) runsOf(one *Trace) (runs []*Run, traces []*Trace) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.Traces {
		if l.OnceKey == one.OnceKey && l.Scope == one.Scope {
			runs, traces = append(runs, l.Runs...), append(traces, l)
		}
	}
	return runs, traces
}

// succeeded reports whether the run did its work, even if its process was then killed.
func (r *Run) succeeded() bool { return r.Act == Succeed || r.Act == LoseAnswer }

func (h *History) tookEffect(l *Trace) bool {
	runs, _ := h.runsOf(l)
	return slices.ContainsFunc(runs, (*Run).succeeded)
}

// outcomeInDoubt reports whether Once has cause to make a letter of a message: a write by Once failed, or
// a run under Once panicked, timed out, got an error in doubt or lost its process, perhaps to a neighbour's crash.
func (h *History) outcomeInDoubt(l *Trace) bool {
	runs, _ := h.runsOf(l)
	died := func(r *Run) bool {
		return r.Unrecorded || !r.Survived || r.Act == Panic || r.Act == Overrun || r.Act == InDoubt || r.Act == LoseAnswer
	}
	return (h.has(onceWhole) && slices.ContainsFunc(runs, died)) || slices.ContainsFunc(l.Runs, func(r *Run) bool { return r.Unrecorded || r.InStep })
}

// collides reports whether a letter is the rejection of a key that the other Once has used.
func (h *History) collides(l *Trace, dead letter.Letter) bool {
	runs, _ := h.runsOf(l)
	return dead.Reason == letter.Rejected && strings.Contains(dead.Error, collision) &&
		slices.ContainsFunc(runs, func(r *Run) bool { return h.trace(r.Name).IsRefund != l.IsRefund })
}

// wasPaused reports whether Once made a message wait, with enough unknown outcomes to justify that.
func (h *History) wasPaused(l *Trace) bool {
	inDoubt := slices.DeleteFunc(slices.Clone(h.Traces), func(other *Trace) bool { return !h.outcomeInDoubt(other) })
	return len(inDoubt) > 0 && slices.ContainsFunc(l.Runs, func(r *Run) bool { return r.Paused })
}

// checkDiagnosis checks that an unknown letter says what its message's own run did.
func checkDiagnosis(h *History, fail report) {
	says := map[Act]string{Panic: "panic: " + errScripted.Error(), LoseAnswer: "504", Hang: "ignored its timeout", Crash: "exit status 1"}
	if h.has(crashReport) {
		says[Crash] = "crash"
	}
	if !h.has(onceWhole) || !h.undisturbed() {
		return
	}
	for _, l := range h.Traces {
		runs, letters := l.original()
		i := slices.IndexFunc(runs, func(r *Run) bool { return says[r.Act] != "" && (r.Survived || r.Act == Crash) })
		for _, dead := range letters {
			if i >= 0 && dead.Reason == letter.Unknown && dead.MessageLost == "" && !strings.Contains(dead.Error, says[runs[i].Act]) {
				fail("its letter has lost the diagnosis: "+dead.Error, l)
			}
		}
	}
}

// checkOnceStep checks that a step is skipped only after it has run, and runs again only in the replay
// of a letter whose outcome was unknown.
func checkOnceStep(h *History, fail report) {
	for _, l := range h.Traces {
		ran := false
		for _, r := range l.Runs {
			if r.Step == Succeed && ran && (r.Replay == 0 || !l.hasLetter(letter.Unknown)) {
				fail("its step ran twice", l)
			}
			ran = ran || r.Step == Succeed
			if r.Step == Duplicate && !slices.ContainsFunc(l.Runs, func(o *Run) bool { return o.Step == Succeed && o.Began < r.Ended }) {
				fail("its step was skipped before it had run", l)
			}
		}
	}
}

// checkOnce checks that no key succeeds twice, and that a message is skipped only after its key has
// succeeded. With Accounted, that leaves no key unaccounted for.
func checkOnce(h *History, fail report) {
	if !h.has(onceWhole) {
		return
	}
	for _, l := range h.Traces {
		runs, traces := h.runsOf(l)
		successes := slices.DeleteFunc(runs, func(r *Run) bool { return !r.succeeded() })
		if len(successes) > 1 && l == traces[0] {
			fail("their key ran to success more than once", traces...)
		}
		for _, r := range l.Runs {
			if r.Act == Duplicate && !slices.ContainsFunc(successes, func(s *Run) bool { return s.Began < r.Ended && h.trace(s.Name).IsRefund == l.IsRefund }) {
				fail(l.Name+" was skipped before its key had succeeded under the same Once", traces...)
			}
		}
		for _, dead := range l.Letters {
			settledBefore := func(other *Trace) bool {
				return other.Settled > 0 && other.Settled < dead.History[len(dead.History)-1].StartedAt.Sub(epoch)
			}
			if n := len(dead.History); n > 0 && dead.History[n-1].Outcome == letter.OutcomePanicked && dead.Reason != letter.Unknown && dead.Reason != letter.Redriven && dead.MessageLost == "" {
				fail(l.Name+" panicked under Once, and its letter is "+string(dead.Reason), l)
			}
			if dead.Reason == letter.Unknown && !h.has(onceStep) && slices.ContainsFunc(traces, settledBefore) {
				fail(l.Name+" became an unknown letter after its key was settled", traces...)
			}
		}
	}
}
