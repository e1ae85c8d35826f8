package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/settings"
)

// batchHandlerFor returns a batch handler that follows the scripts, and records a run for each message of a call.
func (w *simulation) batchHandlerFor(handling settings.Handling) *engine.BatchHandler {
	o := adapt.Options{AllOrNothing: w.has(allOrNothing)}
	return &engine.BatchHandler{AllOrNothing: o.AllOrNothing, Handle: func(ctx context.Context, members []engine.Member) error {
		runs := make([]*Run, len(members))
		for i := range members {
			runs[i] = w.history.begin(ctx, members[i].Call)
			runs[i].follows = members[i].Follows
			w.prepare(runs[i], &members[i].Call)
		}
		defer func() {
			for _, run := range runs {
				if run.follows {
					time.Sleep(time.Nanosecond) // so that the times show their order
				}
				w.history.end(run, memstack.ProcessOf(ctx).Alive())
				w.history.placeInCall(run)
			}
		}()
		handlerFor, err := consumer.BatchHandler[body](func(ctx context.Context, batch []consumer.Message[body]) error {
			var decoded []*Run
			for i, run := range runs {
				if members[i].Err == nil {
					run.Act, decoded = w.actOf(w.history.trace(run.Name), run), append(decoded, run)
				}
			}
			if len(members) > 1 {
				w.history.saw(batches)
			}
			return w.actTogether(ctx, batch, decoded, len(members) > 1)
		}).ForEngine(o)
		must(err)
		return handlerFor(handling).Handle(ctx, members)
	}}
}

// actTogether does the worst of the runs' acts. The other runs share its failure, unless it is named.
func (w *simulation) actTogether(ctx context.Context, batch []consumer.Message[body], runs []*Run, isShared bool) error {
	worst := slices.IndexFunc(runs, (*Run).stopsCall)
	if worst < 0 {
		worst = max(slices.IndexFunc(runs, func(r *Run) bool { return r.Act != Succeed }), 0)
	}
	decider, scripted := runs[worst], runs[worst].Act
	share := func() {
		for _, run := range runs {
			if run.Shared = isShared; run != decider {
				run.Act = Bystander
			}
			if decider.metOutage() || decider.Act == "" {
				run.Act = decider.Act
			}
		}
	}
	canName := w.has(namedErrors) && !decider.stopsCall() && !decider.follows
	if scripted != Succeed && !canName {
		share() // now, since the act may not return
	}
	err := w.act(ctx, decider)
	switch {
	case err == nil:
		return nil
	case !canName || decider.Act != scripted:
		share()
		return err
	}
	w.history.saw(namedErrors)
	errs := []error{batch[worst].Fail(err)}
	for i, run := range runs {
		if run != decider && w.has(allOrNothing) {
			run.Act, run.Shared = Bystander, true
		} else if run != decider && run.Act != Succeed {
			errs = append(errs, batch[i].Fail(w.errorOf(run, w.diceFor(run.Name))))
		}
	}
	return errors.Join(errs...)
}

// stopsCall reports whether a run's act leaves a batch handler no way to name the message.
func (r *Run) stopsCall() bool {
	return slices.Contains([]Act{Panic, Overrun, Hang, Crash, CrashSandbox}, r.Act)
}

// placeInCall treats the run of a message that follows another of its key as a transaction would. It
// takes effect at the end of the call, in its order, or else it never happened.
func (h *History) placeInCall(run *Run) {
	if !run.follows {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if trace := h.trace(run.Name); run.Act == Succeed {
		run.Began, h.seen[allOrNothing] = run.Ended, true
	} else {
		trace.Runs = slices.DeleteFunc(trace.Runs, func(r *Run) bool { return r == run })
	}
}
