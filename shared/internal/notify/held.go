package notify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// heldFor is how long a cause must have been holding several messages before it is reported.
const heldFor = 2 * time.Minute

// Held sends a notification that lists the causes for which a consumer's messages are held, if any of the causes is new. The
// queueURL argument identifies the queue where the held messages wait.
func (n Notifier) Held(ctx context.Context, consumer, queueURL string) error {
	rows := ledger.Ledger{Table: n.Deps.Table, Consumer: consumer}
	row, err := rows.Brake(ctx)
	now := n.Deps.Now()
	causes := slices.DeleteFunc(brake.Holding(row, now), func(c ledger.Cause) bool { return len(c.Held) < 2 || now.Sub(c.Began) < heldFor })
	if len(causes) == 0 {
		return err
	}
	newest := causes[len(causes)-1].Began
	if record, err := rows.Notices(ctx); err != nil || !newest.After(record.HeldReported) {
		return err
	}
	waiting := "several"
	if depth, err := n.Deps.SQS.Depth(ctx, queueURL); err == nil {
		waiting = fmt.Sprint("about ", depth.Total())
	}
	text := n.describeHeld(consumer, waiting, causes)
	if err := n.Deps.Topics.Publish(ctx, n.TopicARN, text.subject(), text.byProtocol()); err != nil {
		return err
	}
	return n.update(ctx, consumer, func(record *ledger.Notices) bool {
		record.HeldReported = newest
		return true
	})
}

func (n Notifier) describeHeld(consumer, waiting string, causes []ledger.Cause) text {
	clock := func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
	t := text{
		title:   fmt.Sprintf("Messages are held in %s (%s)", consumer, n.Stage),
		summary: fmt.Sprintf("There are %s messages waiting. Held ones spend no attempts, and run by themselves once their cause is fixed.", waiting),
		steps:   []line{{"See what is held now", "siding status --stage " + n.Stage}},
	}
	for _, c := range causes {
		if t.facts = append(t.facts, line{"Cause id", inert(c.ID)}); n.CauseText {
			t.facts = append(t.facts, line{"Cause", inert(c.Text)})
		}
		t.facts = append(t.facts, line{"Since", clock(c.Began)}, line{"Letters from", clock(c.Until)})
	}
	if slices.ContainsFunc(causes, func(c ledger.Cause) bool { return brake.BlocksOthers(c, n.Deps.Now()) }) {
		t.summary += " Other messages wait behind them. For an error that is the message's own fault, return consumer.RetryAfter."
	}
	t.steps = append(t.steps, line{"If the messages themselves are bad", fmt.Sprintf("siding resume %s --stage %s", consumer, n.Stage)})
	return t
}
