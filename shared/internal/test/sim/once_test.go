package sim

import (
	"context"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/ledger"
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
		return guarded(context.WithValue(ctx, runKey{}, run), m)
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

// outcomeInDoubt reports whether Once has cause to make a letter of a key: a run of it panicked,
// timed out or lost its process, perhaps to a neighbour's crash, or a write to its row failed.
func (h *History) outcomeInDoubt(onceKey string) bool {
	runs, _ := h.runsOf(onceKey)
	died := func(r *Run) bool { return !r.Survived || r.Act == Panic || r.Act == Overrun }
	isItsRow := func(row string) bool { return strings.Contains(row, ledger.HashKey("key "+onceKey)) }
	return h.Once && (slices.ContainsFunc(runs, died) || slices.ContainsFunc(h.missedWrites, isItsRow))
}

// checkOnce checks that no key succeeds twice, and that a message is skipped only after its key has
// succeeded. With Accounted, that leaves no key unaccounted for.
func checkOnce(h *History, fail report) {
	if !h.Once {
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
