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
	switch result.Outcome {
	case letter.OutcomeUnavailable:
		inv.metrics.Add(settings.MetricUnavailable, 1)
		inv.metrics.Max(settings.MetricOutageSeconds, int(ended.Sub(d.History.OutageSince).Seconds()))
	case letter.OutcomeMalformed:
	default:
		inv.metrics.Add(settings.MetricFailed, 1)
	}
	inv.logRun(d, result.Run)
}

// apply sets a delivery's state from a verdict.
func (inv *invocation) apply(d *Delivery, verdict retry.Verdict) {
	switch verdict.Action {
	case retry.Run, retry.Wait: // Run here is a wait that is already over
		d.State, d.Until = Waiting, d.History.NotBefore
	case retry.DeadLetter:
		d.State, d.reason = pendingDeadLetter, verdict.Reason
	case retry.Discard:
		d.finish(ledger.Discarded)
		inv.metrics.Add(settings.MetricDiscarded, 1)
		inv.logger(d).Warn("message discarded", "reason", verdict.Reason)
	case retry.Requeue:
		now := inv.Now()
		d.History = retry.StartOver(d.History, now, now.Sub(d.Born), inv.Rand())
		d.State, d.Until = Requeued, d.History.NotBefore
		inv.metrics.Add(settings.MetricRequeued, 1)
	}
}

// sendLetters sends the letters of the deliveries that have one pending, and finishes those that
// the DLQ accepts.
func (inv *invocation) sendLetters(ctx context.Context, deliveries []*Delivery) {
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
			inv.reportHandOff("send the letter", d.Message.ID, err)
			continue
		}
		d.finish(ledger.DeadLettered)
		inv.metrics.Add(settings.MetricDeadLettered, 1)
		inv.logger(d).Error("message dead-lettered", "reason", letters[i].Reason, "cause_id", letters[i].CauseID, "attempts", letters[i].Attempts)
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
	inv.batch.Settle(ctx, deliveries, mayExit)
	for _, d := range deliveries {
		d.settled = true
	}
}

// settleRest settles the deliveries that are left. After a hang it delays that message and the
// rest of its group until this process is sure to have ended.
func (inv *invocation) settleRest() {
	ctx := inv.handOffCtx
	deliveries := slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *Delivery) bool { return d.settled })
	mayExit := inv.engine.MustExit()
	if mayExit {
		reserve := inv.Settings.Handling.Reserve
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reserve-reserve/answerShare)
		defer cancel()
		delayHungGroups(deliveries, inv.Now().Add(reserve))
	}
	inv.settle(ctx, deliveries, mayExit)
}

func delayHungGroups(deliveries []*Delivery, gone time.Time) {
	for _, group := range groupsOf(deliveries) {
		hung := slices.IndexFunc(group, func(d *Delivery) bool { return d.Abandoned })
		if hung < 0 {
			continue
		}
		for _, d := range group[hung:] {
			d.Until = later(d.Until, gone)
		}
	}
}
