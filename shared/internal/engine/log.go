package engine

import (
	"log/slog"

	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

func (inv *invocation) logger(d *delivery) *slog.Logger {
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
func (inv *invocation) logRun(d *delivery, run retry.Result) {
	args := []any{"attempt", run.Attempt, "outcome", run.Outcome, "error_type", run.ErrorType, "cause_id", letter.CauseID(run.ToCause())}
	if inv.LogErrors {
		args = append(args, "error", run.Error)
	}
	if run.Stack != "" {
		args = append(args, "stack", run.Stack)
	}
	if run.IsShared() {
		inv.Log.With("request_id", inv.requestID, "messages", run.CallSize).Warn("call failed", args...)
		return
	}
	inv.logger(d).Warn("message failed", args...)
}

// countFates adds each delivery's runs and fate to the metrics. They come from the states, so the work
// of earlier workers is counted too.
func (inv *invocation) countFates() {
	var byAction [retry.Park + 1]int
	for _, d := range inv.deliveries {
		if d.Ended == "" {
			byAction[d.state.action]++
		}
		if d.state.details == (details{}) {
			continue
		}
		failures := settings.MetricFailed
		switch d.result().Outcome {
		case letter.OutcomeDuplicate:
			inv.metrics.Add(settings.MetricDuplicates, 1)
		case letter.OutcomeUnavailable:
			failures = settings.MetricUnavailable
		}
		inv.metrics.Add(failures, d.state.Failures)
		if since := d.history().OutageSince; !since.IsZero() && (d.fate().Held || d.state.Failures > 0) {
			inv.metrics.Max(settings.MetricOutageSeconds, int(inv.Now().Sub(since).Seconds()))
		}
		if d.fate().Held {
			inv.metrics.Add(settings.MetricHeld, 1)
		}
	}
	for action, metric := range actionMetrics {
		inv.metrics.Add(metric, byAction[action])
	}
}

var actionMetrics = map[retry.Action]settings.Metric{
	retry.Acknowledge: settings.MetricHandled, retry.Skip: settings.MetricSkipped, retry.Requeue: settings.MetricRequeued,
	retry.DeadLetter: settings.MetricDeadLettered, retry.Discard: settings.MetricDiscarded,
}

func (inv *invocation) publish(set *metrics.Set) {
	if err := set.Publish(inv.Metrics, inv.Settings.Stage.Name, inv.Settings.Name, inv.Now()); err != nil {
		inv.Log.Warn("metrics were not published", "error", err)
	}
}

// Report implements Invocation.
func (inv *invocation) Report(step, messageID string, err error) {
	inv.metrics.Add(settings.MetricHandOffFailed, 1)
	inv.Log.Error("hand-off failed", "request_id", inv.requestID, "message_id", messageID, "step", step, "error", err)
}
