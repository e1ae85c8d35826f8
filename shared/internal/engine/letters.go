package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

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
