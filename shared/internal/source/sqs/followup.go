package sqs

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// needsFollowUp reports whether a finished message needs one more ledger write: the outcome of its
// replay, or the release of its Kafka key.
func needsFollowUp(d *entry) bool {
	return d.State == engine.Finished && d.envelope != nil && (d.Replay > 0 || d.envelope.Hold != ledger.Hold{})
}

// followUp makes that write. If it fails the message stays on its queue, and its row says that it
// has ended, so that only the write is repeated.
func (b *batch) followUp(ctx context.Context, d *entry) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	var err error
	if d.Replay > 0 {
		outcome := ledger.Outcome{ID: d.Message.ID, Replay: d.Replay, Ending: d.Ending, At: b.Now().UTC()}
		if d.Ending != ledger.Handled {
			outcome.Cause = d.History.Last().ToCause()
		}
		err = b.Ledger.SaveOutcome(ctx, outcome)
		b.reportIf(err, "record the replay's outcome", d)
	} else {
		err = b.Ledger.Release(ctx, d.envelope.Hold)
		b.reportIf(err, "release the key", d)
	}
	if err != nil {
		d.done = false
		d.backOffAsForOutage(b.Now())
	}
}
