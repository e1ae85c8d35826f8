package archiver

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// replayRecordedWithin is how long the archiver waits, after SQS accepts a message, for a replay to record the message's id in
// the ledger.
const replayRecordedWithin = 2 * time.Second

// adoptedBatch holds the letters of a batch from an adopted DLQ.
type adoptedBatch struct {
	letters map[*sqsio.Record]letter.Letter
	// err, if set, keeps the whole batch in the DLQ. Without the ledger, a replayed message that failed again would be archived
	// as a new message, and the replay run would not know to stop.
	err error
}

// readAdopted converts the records of an adopted DLQ.
func (a *Archiver) readAdopted(ctx context.Context, q settings.AdoptedQueue, records []sqsio.Record) *adoptedBatch {
	now := a.deps.Now()
	var wait time.Duration
	for i := range records {
		wait = max(wait, records[i].SentAt().Add(replayRecordedWithin).Sub(now))
	}
	_ = awsdeps.Sleep(ctx, min(wait, replayRecordedWithin)) // if ctx has ended, the ledger's read fails too

	queue := adopt.Queue{Ledger: ledger.Ledger{Table: a.deps.Table, Consumer: q.Consumer}, ErrorAttribute: q.ErrorAttribute}
	letters, err := queue.Letters(ctx, records, now)
	b := &adoptedBatch{map[*sqsio.Record]letter.Letter{}, err}
	for i, l := range letters {
		b.letters[&records[i]] = l
	}
	return b
}
