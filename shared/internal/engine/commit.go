package engine

import (
	"context"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

// commit makes the writes that the decided deliveries' fates need: their letters, and their keys' rows
// under strict_order. If a write fails, its message waits for another delivery.
func (inv *invocation) commit(ctx context.Context, deliveries []*delivery) {
	var lettered []*delivery
	for _, d := range deliveries {
		switch {
		case d.state.phase != decided:
		case d.state.action == retry.DeadLetter && d.Ended == "":
			lettered = append(lettered, d)
		default:
			inv.finishCommit(ctx, d)
		}
	}
	if len(lettered) == 0 {
		return
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	lettered = slices.DeleteFunc(lettered, func(d *delivery) bool { return inv.failCommit(d, "block the key", inv.blockKey(ctx, d)) })
	letters := make([]letter.Letter, len(lettered))
	for i, d := range lettered {
		letters[i] = inv.letterFor(d)
	}
	for i, err := range inv.SendLetters(ctx, letters) {
		if d, l := lettered[i], &letters[i]; !inv.failCommit(d, "send the letter", err) {
			inv.loggerFor(l.ID, d.Message.TraceHeader, d.Replay).Error("message dead-lettered", "reason", l.Reason, "cause_id", l.CauseID, "attempts", l.Attempts)
			inv.finishCommit(ctx, d)
		}
	}
}

func (inv *invocation) finishCommit(ctx context.Context, d *delivery) {
	if inv.failCommit(d, "update the blocked key", inv.passKey(ctx, d)) {
		return
	}
	inv.move(d, stored{true})
	if d.state.action == retry.Discard && d.Ended == "" {
		inv.logger(d).Warn("message discarded", "reason", d.fate().Reason)
	}
}

// failCommit reports whether err is set. If so, it reports the error and marks the delivery's commit as failed.
func (inv *invocation) failCommit(d *delivery, step string, err error) bool {
	if err != nil {
		inv.Report(step, d.Message.ID, err)
		inv.move(d, stored{false})
	}
	return err != nil
}

func (inv *invocation) letterFor(d *delivery) letter.Letter {
	m, history, reason := d.Message, d.history(), d.fate().Reason
	if id, renamed := inv.letterIDs[d.Input]; renamed {
		m.ID = id
	}
	if d.key != nil {
		m.Key = d.key.Name() // the letter needs the key in order to release it later
	}
	why := Rejection{Failure: history.Last().Failure, Attempts: history.Total}
	if d.Rejection != nil {
		why = *d.Rejection
	} else if reason == letter.Expired {
		why.Failure = letter.NewFailure("its time to live ended at "+d.timing.expires.Format(time.RFC3339), "expired", "")
	}
	l := letter.New(inv.Settings.Name, m, reason, why.Failure, inv.Now())
	l.Replay, l.Attempts, l.History, l.MessageLost = d.Replay, why.Attempts, history.Brief(), why.MessageLost
	l.Function = inv.Function
	l.Function.RequestID = inv.requestID
	return l
}
