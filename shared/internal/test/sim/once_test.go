package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
)

// runKey is the context key of the Run that makes a call.
type runKey struct{}

// underOnce wraps the handler of one run in Once, with a letter for an unknown outcome.
func (w *simulation) underOnce(h consumer.Handler[body], run *Run) consumer.Handler[body] {
	guarded := consumer.Once(h, consumer.OnceOptions[body]{
		Key:         func(m consumer.Message[body]) string { return w.history.trace(m.Body.Name).OnceKey },
		OnDuplicate: func(context.Context, consumer.Message[body]) { run.Act = Duplicate },
	})
	return func(ctx context.Context, m consumer.Message[body]) error {
		run.Act = ""
		return guarded(ctx, m)
	}
}

// stepUnderOnce runs the first of a handler's two steps, which always succeeds.
func (w *simulation) stepUnderOnce(ctx context.Context, m consumer.Message[body], run *Run) error {
	run.Act, run.InStep = "", true
	defer func() { run.InStep = !memstack.ProcessOf(ctx).Alive() }()
	return consumer.Once(func(context.Context, consumer.Message[body]) error {
		run.Step = Succeed
		return nil
	}, consumer.OnceOptions[body]{
		Key:         func(m consumer.Message[body]) string { return "step " + m.Body.Name },
		OnDuplicate: func(context.Context, consumer.Message[body]) { run.Step = Duplicate },
	})(ctx, m)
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

// runsOf returns the runs of all messages with a key, and those messages.
func (h *History) runsOf(onceKey string) (runs []*Run, traces []*Trace) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.Traces {
		if l.OnceKey == onceKey {
			runs, traces = append(runs, l.Runs...), append(traces, l)
		}
	}
	return runs, traces
}

// succeeded reports whether the run did its work, even if its process was then killed.
func (r *Run) succeeded() bool { return r.Act == Succeed }

func (h *History) tookEffect(onceKey string) bool {
	runs, _ := h.runsOf(onceKey)
	return slices.ContainsFunc(runs, (*Run).succeeded)
}

// outcomeInDoubt reports whether Once has cause to make a letter of a message: a write by Once failed, or
// a run under Once panicked, timed out, got an error in doubt or lost its process, perhaps to a neighbour's crash.
func (h *History) outcomeInDoubt(l *Trace) bool {
	runs, _ := h.runsOf(l.OnceKey)
	died := func(r *Run) bool {
		return r.Unrecorded || !r.Survived || r.Act == Panic || r.Act == Overrun || r.Act == InDoubt
	}
	return (h.has(onceWhole) && slices.ContainsFunc(runs, died)) || slices.ContainsFunc(l.Runs, func(r *Run) bool { return r.Unrecorded || r.InStep })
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
		runs, traces := h.runsOf(l.OnceKey)
		successes := slices.DeleteFunc(runs, func(r *Run) bool { return !r.succeeded() })
		if len(successes) > 1 && l == traces[0] {
			fail("their key ran to success more than once", traces...)
		}
		for _, r := range l.Runs {
			if r.Act == Duplicate && !slices.ContainsFunc(successes, func(s *Run) bool { return s.Began < r.Ended }) {
				fail(l.Name+" was skipped before its key had succeeded", traces...)
			}
		}
	}
}
