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

// record adds a failed run to an item's history.
func (inv *invocation) record(item *Item, result retry.Result, ended time.Time) {
	item.History = inv.Settings.Handling.Retry.Record(item.History, result, ended, inv.Rand())
	switch result.Outcome {
	case letter.OutcomeUnavailable:
		inv.metrics.Add(settings.MetricUnavailable, 1)
		inv.metrics.Max(settings.MetricOutageSeconds, int(ended.Sub(item.History.OutageSince).Seconds()))
	case letter.OutcomeMalformed:
	default:
		inv.metrics.Add(settings.MetricFailed, 1)
	}
	inv.logRun(item, result.Run)
}

// apply turns a verdict into a fate.
func (inv *invocation) apply(item *Item, verdict retry.Verdict) {
	item.verdict = verdict
	switch verdict.Action {
	case retry.Run, retry.Wait: // Run here is a wait that is already over
		item.Fate, item.Until = Waiting, item.History.NotBefore
	case retry.DeadLetter:
		item.Fate = doomed
	case retry.Discard:
		item.finish(ledger.Discarded)
		inv.metrics.Add(settings.MetricDiscarded, 1)
		inv.logger(item).Warn("message discarded", "reason", verdict.Reason)
	case retry.Requeue:
		now := inv.Now()
		item.History = retry.StartOver(item.History, now, now.Sub(item.Born), inv.Rand())
		item.Fate, item.Until = Requeued, item.History.NotBefore
		inv.metrics.Add(settings.MetricRequeued, 1)
	}
}

// sendLetters finishes the doomed items whose letters the DLQ accepts.
func (inv *invocation) sendLetters(ctx context.Context, items []*Item) {
	var senders []*Item
	var letters []letter.Letter
	for _, item := range items {
		if item.Fate == doomed {
			senders, letters = append(senders, item), append(letters, inv.letterFor(item))
		}
	}
	if len(letters) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	for i, err := range inv.SendLetters(ctx, letters) {
		item := senders[i]
		if err != nil {
			item.Fate = Waiting
			inv.reportHandOff("send the letter", item.Message.ID, err)
			continue
		}
		item.finish(ledger.DeadLettered)
		inv.metrics.Add(settings.MetricDeadLettered, 1)
		inv.logger(item).Error("message dead-lettered", "reason", letters[i].Reason, "cause_id", letters[i].CauseID, "attempts", letters[i].Attempts)
	}
}

func (inv *invocation) letterFor(item *Item) letter.Letter {
	failure, attempts := item.History.Last().Failure, item.History.Total
	if item.Sentence != nil {
		failure, attempts = item.Sentence.Failure, item.Sentence.Attempts
	} else if item.verdict.Reason == letter.Expired {
		failure = letter.NewFailure("its time to live ended at "+item.expiresAt.Format(time.RFC3339), "expired", "")
	}
	l := letter.New(inv.Settings.Name, item.Message, item.verdict.Reason, failure, inv.Now())
	l.Replay, l.Attempts, l.History = item.Replay, attempts, item.History.Brief()
	l.Function = inv.Function
	l.Function.RequestID = inv.requestID
	return l
}

func (inv *invocation) settle(ctx context.Context, items []*Item, dying bool) {
	inv.sendLetters(ctx, items)
	inv.batch.Settle(ctx, items, dying)
	for _, item := range items {
		item.settled = true
	}
}

// settleLast settles what is left. After a hang it keeps that message's lane
// away until this process is sure to have ended.
func (inv *invocation) settleLast(ctx context.Context) {
	items := slices.DeleteFunc(slices.Clone(inv.items), func(item *Item) bool { return item.settled })
	dying := inv.engine.MustExit()
	if dying {
		reserve := inv.Settings.Handling.Reserve
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, reserve-reserve/answerShare)
		defer cancel()
		holdBackHungLanes(items, inv.Now().Add(reserve))
	}
	inv.settle(ctx, items, dying)
}

func holdBackHungLanes(items []*Item, gone time.Time) {
	for _, l := range lanesOf(items) {
		hung := slices.IndexFunc(l, func(item *Item) bool { return item.Abandoned })
		if hung < 0 {
			continue
		}
		for _, item := range l[hung:] {
			if item.Until.Before(gone) {
				item.Until = gone
			}
		}
	}
}
