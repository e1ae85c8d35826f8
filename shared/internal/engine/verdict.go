package engine

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// record adds a failed run to a delivery's history.
func (inv *invocation) record(d *Delivery, result retry.Result, ended time.Time) {
	d.History = inv.Settings.Handling.Retry.Record(d.History, result, ended, inv.Rand())
	inv.saveFailure(d)
	inv.countFailure(d)
	inv.logRun(d, result.Run)
}

// countFailure counts the last run in a delivery's history.
func (inv *invocation) countFailure(d *Delivery) {
	switch d.History.Last().Outcome {
	case letter.OutcomeUnavailable:
		inv.metrics.Add(settings.MetricUnavailable, 1)
		inv.metrics.Max(settings.MetricOutageSeconds, int(inv.Now().Sub(d.History.OutageSince).Seconds()))
	case letter.OutcomeMalformed, letter.OutcomeUnknown:
	default:
		inv.metrics.Add(settings.MetricFailed, 1)
	}
}

// finish records how a delivery ended, and counts it.
func (inv *invocation) finish(d *Delivery, ending ledger.Ending) {
	d.State, d.Ending = Finished, ending
	switch ending {
	case ledger.Handled:
		inv.update(d, handled|ran, running|interrupted)
		if d.progress.has(skipped) {
			inv.metrics.Add(settings.MetricSkipped, 1)
		} else {
			inv.metrics.Add(settings.MetricHandled, 1)
		}
	case ledger.DeadLettered:
		inv.update(d, deadLettered, 0)
		inv.metrics.Add(settings.MetricDeadLettered, 1)
	case ledger.Parked:
		inv.update(d, parked, running|interrupted)
	case ledger.Discarded:
		inv.update(d, discarded, 0)
		inv.metrics.Add(settings.MetricDiscarded, 1)
	}
}

// decide asks the retry policy what becomes of a delivery.
func (inv *invocation) decide(d *Delivery) retry.Verdict {
	if d.BrokerVerdict != nil {
		return retry.Verdict{Action: retry.DeadLetter, Reason: d.BrokerVerdict.Reason}
	}
	// No wait outlasts the time to live, so that the letter comes when that ends.
	if !d.expiresAt.IsZero() && !d.History.Hung && d.History.NotBefore.After(d.expiresAt) {
		d.History.NotBefore = d.expiresAt
	}
	now := inv.Now()
	times := retry.Times{Now: now, Born: d.Born, KeptUntil: inv.keptUntil(d, d.History.NotBefore.Sub(now), now), ExpiresAt: d.expiresAt}
	return inv.Settings.Handling.Retry.Decide(d.History, times)
}

// apply sets a delivery's state from a verdict.
func (inv *invocation) apply(d *Delivery, verdict retry.Verdict) {
	if verdict.Action == retry.Discard && d.key != nil && d.key.NeedsLetter(d.envelope()) {
		verdict.Action = retry.DeadLetter
	}
	switch verdict.Action {
	case retry.Run: // it has just run, and has no wait
		d.State, d.Until = Waiting, inv.Now()
	case retry.Wait:
		d.State, d.Until = Waiting, d.History.NotBefore
	case retry.DeadLetter:
		d.State, d.reason = pendingDeadLetter, verdict.Reason
	case retry.Discard:
		inv.finish(d, ledger.Discarded)
		inv.logger(d).Warn("message discarded", "reason", verdict.Reason)
	case retry.Requeue:
		now := inv.Now()
		d.History = retry.StartOver(d.History, now, now.Sub(d.Born), inv.Rand())
		d.State, d.Until = Requeued, d.History.NotBefore
		inv.metrics.Add(settings.MetricRequeued, 1)
	}
}
