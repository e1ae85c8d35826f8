package engine

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/retry"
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

// apply sets a delivery's state from a verdict.
func (inv *invocation) apply(d *Delivery, verdict retry.Verdict) {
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

// Renamer is a Batch whose messages may share an ID, which their letters must not.
type Renamer interface {
	// Rename makes the IDs of unfinished deliveries distinct. It is called before letters are
	// built, perhaps more than once.
	Rename(ctx context.Context)
}

// sendLetters sends the letters of the deliveries that have one pending, and finishes those that
// the DLQ accepts.
func (inv *invocation) sendLetters(ctx context.Context, deliveries []*Delivery) {
	if batch, ok := inv.batch.(Renamer); ok {
		batch.Rename(ctx)
	}
	var pending []*Delivery
	var letters []letter.Letter
	for _, d := range deliveries {
		if d.State == pendingDeadLetter {
			pending, letters = append(pending, d), append(letters, inv.letterFor(d))
		}
	}
	if len(letters) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	for i, err := range inv.SendLetters(ctx, letters) {
		d := pending[i]
		if err != nil {
			d.State = Waiting
			inv.Report("send the letter", d.Message.ID, err)
			continue
		}
		inv.finish(d, ledger.DeadLettered)
		inv.logger(d).Error("message dead-lettered", "reason", letters[i].Reason, "cause_id", letters[i].CauseID, "attempts", letters[i].Attempts)
	}
	for _, d := range pending {
		if d.State == Finished && d.afterLetter != nil {
			(*d.afterLetter)(ctx)
		}
	}
}

func (inv *invocation) letterFor(d *Delivery) letter.Letter {
	failure, attempts := d.History.Last().Failure, d.History.Total
	if d.BrokerVerdict != nil {
		failure, attempts = d.BrokerVerdict.Failure, d.BrokerVerdict.Attempts
	} else if d.reason == letter.Expired {
		failure = letter.NewFailure("its time to live ended at "+d.expiresAt.Format(time.RFC3339), "expired", "")
	}
	l := letter.New(inv.Settings.Name, d.Message, d.reason, failure, inv.Now())
	l.Replay, l.Attempts, l.History = d.Replay, attempts, d.History.Brief()
	if d.BrokerVerdict != nil {
		l.MessageLost = d.BrokerVerdict.MessageLost
	}
	l.Function = inv.Function
	l.Function.RequestID = inv.requestID
	return l
}

func (inv *invocation) settle(ctx context.Context, deliveries []*Delivery, mayExit bool) {
	inv.sendLetters(ctx, deliveries)
	for _, d := range deliveries {
		inv.update(d, settling, 0)
	}
	inv.batch.Settle(ctx, deliveries, mayExit)
	for _, d := range deliveries {
		inv.update(d, settled, 0)
	}
}

// settleRest settles the deliveries that are left.
func (inv *invocation) settleRest() {
	ctx, mustExit := inv.handOffCtx, inv.mustExit.Load()
	if mustExit {
		// The hung message comes back after the reserve, and this process must be gone by then.
		reserve := inv.Settings.Handling.Reserve
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reserve-reserve/answerShare)
		defer cancel()
	}
	inv.settle(ctx, slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *Delivery) bool { return d.progress.has(settled) }), mustExit)
}

// delayHung keeps the messages whose handlers were abandoned, and those behind them, from running
// anywhere until this process has exited. It is needed only if the process settles before it
// exits.
func (inv *invocation) delayHung() {
	gone := inv.Now().UTC().Add(inv.Settings.Handling.Reserve)
	for _, group := range groupsOf(inv.deliveries) {
		if i := slices.IndexFunc(group, func(d *Delivery) bool { return d.Abandoned }); i >= 0 {
			hung := group[i]
			hung.History.Hung, hung.History.NotBefore = true, later(hung.History.NotBefore, gone)
			hung.State, hung.Until = Waiting, hung.History.NotBefore
			group[i:].blockFollowers()
		}
	}
}
