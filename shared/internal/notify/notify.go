// Package notify sends a notice to a stage's alarm topic for each cause that is new, or that returns after a quiet period.
//
// Archivers run concurrently, so each notice is first saved in the ledger with a conditional write. Only the archiver whose
// write succeeded sends it. The notice stays in the ledger until SNS accepts it.
package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// timeLimit is the most time that notifying may add to an invocation.
	timeLimit = 10 * time.Second
	// claimFor is how long an archiver's claim on a notice keeps other archivers from sending it.
	claimFor = time.Minute
)

// Notifier sends one stage's notifications.
type Notifier struct {
	Stage string
	settings.Notify
	Deps awsdeps.Deps
}

// Stored reports the new and returning causes among letters that have just been archived.
// It also sends the consumer's earlier notices that could not be sent.
func (n Notifier) Stored(ctx context.Context, consumer string, letters []letter.Letter) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	now := n.Deps.Now()
	causes := causesOf(letters, n.CauseText, now)
	var claimed []ledger.Notice
	err := n.update(ctx, consumer, func(record *ledger.Notices) bool {
		changed := admit(record, causes, now)
		claimed = claim(record, now)
		return changed || len(claimed) > 0
	})
	if err != nil {
		return err
	}
	sent, err := n.send(ctx, consumer, claimed)
	if len(sent) == 0 {
		return err
	}
	return errors.Join(err, n.update(ctx, consumer, func(record *ledger.Notices) bool {
		record.Unsent = slices.DeleteFunc(record.Unsent, func(unsent ledger.Notice) bool {
			return slices.ContainsFunc(sent, func(s ledger.Notice) bool { return s.CauseID == unsent.CauseID && s.At.Equal(unsent.At) })
		})
		return true
	}))
}

// SendUnsent sends every consumer's notices that could not be sent before.
func (n Notifier) SendUnsent(ctx context.Context) error {
	consumers, err := ledger.ConsumersWithUnsentNotices(ctx, n.Deps.Table)
	for _, consumer := range consumers {
		err = errors.Join(err, n.Stored(ctx, consumer, nil))
	}
	return err
}

// update applies change to the consumer's record and saves it if change returns true.
// It starts again whenever another archiver wrote first.
func (n Notifier) update(ctx context.Context, consumer string, change func(*ledger.Notices) bool) error {
	rows := ledger.Ledger{Table: n.Deps.Table, Consumer: consumer}
	for {
		record, err := rows.Notices(ctx)
		if err != nil || !change(&record) {
			return err
		}
		if err := rows.SaveNotices(ctx, record); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// claim returns the unsent notices that nobody is sending, and marks them as being sent.
func claim(record *ledger.Notices, now time.Time) (claimed []ledger.Notice) {
	for i, notice := range record.Unsent {
		if !now.Before(notice.ClaimedUntil) {
			record.Unsent[i].ClaimedUntil = now.Add(claimFor)
			claimed = append(claimed, notice)
		}
	}
	return claimed
}

// send publishes notices until one fails, and returns those that were accepted. It leaves half of the time for the caller to
// record them as sent.
func (n Notifier) send(ctx context.Context, consumer string, notices []ledger.Notice) ([]ledger.Notice, error) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	for i, notice := range notices {
		text := describe(n.Stage, consumer, notice)
		if err := n.Deps.Topics.Publish(ctx, n.TopicARN, text.subject(), text.byProtocol()); err != nil {
			return notices[:i], err
		}
	}
	return notices, nil
}
