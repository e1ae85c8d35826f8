package engine

import (
	"log/slog"

	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

func (inv *invocation) logger(d *Delivery) *slog.Logger {
	return inv.loggerFor(d.Message.ID, d.Message.TraceHeader, d.Replay)
}

func (inv *invocation) loggerFor(messageID, traceHeader string, replay int) *slog.Logger {
	log := inv.Log.With("request_id", inv.requestID, "message_id", messageID)
	if traceHeader != "" {
		log = log.With("trace_header", traceHeader)
	}
	if replay > 0 {
		log = log.With("replay", replay)
	}
	return log
}

// logRun logs a failed run. By default it leaves out the error's text, which often quotes the
// body.
func (inv *invocation) logRun(d *Delivery, run letter.Run) {
	args := []any{"attempt", run.Attempt, "outcome", run.Outcome, "error_type", run.ErrorType, "cause_id", letter.CauseID(run.ToCause())}
	if inv.LogErrors {
		args = append(args, "error", run.Error)
	}
	if run.Stack != "" {
		args = append(args, "stack", run.Stack)
	}
	inv.logger(d).Warn("message failed", args...)
}

func (inv *invocation) publish(set *metrics.Set) {
	if err := set.Publish(inv.Metrics, inv.Settings.Stage.Name, inv.Settings.Name, inv.Now()); err != nil {
		inv.Log.Warn("metrics were not published", "error", err)
	}
}

// Report implements Tracker.
func (inv *invocation) Report(step, messageID string, err error) {
	inv.metrics.Add(settings.MetricHandOffFailed, 1)
	inv.Log.Error("hand-off failed", "request_id", inv.requestID, "message_id", messageID, "step", step, "error", err)
}
