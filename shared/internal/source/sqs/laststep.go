package sqs

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// hasLastStep reports whether a message is finished and someone is waiting to
// hear so: the operator who replayed it, or the Kafka key that it holds.
func hasLastStep(d *delivery) bool {
	return d.Fate == engine.Finished && d.envelope != nil && (d.Replay > 0 || d.envelope.Hold != ledger.Hold{})
}

// takeLastStep keeps the message on its queue unless the step succeeds. Its
// row says that it has ended, so it comes back for this step alone.
func (b *batch) takeLastStep(ctx context.Context, d *delivery) {
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	var err error
	if d.Replay > 0 {
		outcome := ledger.Outcome{ID: d.Message.ID, Replay: d.Replay, Ending: d.Ending, At: b.Now().UTC()}
		if d.Ending != ledger.Handled {
			outcome.Cause = letter.CauseOf(d.History.Last().Error)
		}
		err = b.Ledger.SaveOutcome(ctx, outcome)
		b.reportIf(err, "record the replay's outcome", d)
	} else {
		err = b.Ledger.Release(ctx, d.envelope.Hold)
		b.reportIf(err, "release the key", d)
	}
	if err != nil {
		d.done = false
		d.bePatient(b.Now())
	}
}
