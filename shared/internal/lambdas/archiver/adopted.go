package archiver

import (
	"context"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// replayRecordedWithin is how long a replay is given, after SQS takes a message, to record its id.
	replayRecordedWithin = 2 * time.Second
	// operatorClockSlack is how far an operator's clock may be ahead of SQS's.
	operatorClockSlack = time.Minute
)

// adoptedBatch holds the letters of a batch from an adopted DLQ.
type adoptedBatch struct {
	letters map[*sqsio.Record]letter.Letter
	// err keeps the whole batch in the DLQ. Without the ledger, a replay that came back would be
	// archived as a new message, and the run that sent it would not stop.
	err error
}

// readAdopted converts the records of an adopted DLQ. All are users' messages, whatever they look
// like. One that a replay sent becomes that letter's next failure, and its outcome is recorded.
func (a *Archiver) readAdopted(ctx context.Context, q settings.AdoptedQueue, records []sqsio.Record) *adoptedBatch {
	b := &adoptedBatch{letters: map[*sqsio.Record]letter.Letter{}}
	frameworkIDs := make([]string, len(records))
	var ids []string
	var newest time.Time
	for i := range records {
		record := &records[i]
		b.letters[record] = adoptedLetter(q, record, a.deps.Now())
		if ids = append(ids, record.MessageID); record.SentAt().After(newest) {
			newest = record.SentAt()
		}
		if frameworkIDs[i] = foreign.FrameworkID(b.letters[record].Message); frameworkIDs[i] != "" {
			ids = append(ids, frameworkIDs[i])
		}
	}
	select {
	case <-time.After(min(replayRecordedWithin, newest.Add(replayRecordedWithin).Sub(a.deps.Now()))):
	case <-ctx.Done():
	}

	consumerLedger := ledger.Ledger{Table: a.deps.Table, Consumer: q.Consumer}
	replays, err := consumerLedger.SentReplays(ctx, ids)
	var outcomes []ledger.Outcome
	for i := range records {
		record := &records[i]
		sent, returned := replays[record.MessageID]
		if !returned {
			// A second delivery of an earlier failure has the same framework id, but is older than the replay.
			sent, returned = replays[frameworkIDs[i]]
			returned = returned && record.MessageID != sent.ID && record.SentAt().After(sent.At.Add(-operatorClockSlack))
		}
		if !returned {
			continue
		}
		l := b.letters[record]
		l.ID, l.Replay, l.Message.ID, l.Message.Origin = sent.ID, sent.Replay, sent.ID, sent.Origin
		b.letters[record] = l
		outcomes = append(outcomes, ledger.Outcome{ID: l.ID, Replay: l.Replay, Ending: ledger.DeadLettered, At: l.FailedAt, Cause: l.Cause})
	}
	if len(outcomes) > 0 {
		err = consumerLedger.SaveOutcome(ctx, outcomes...)
	}
	if err != nil {
		b.err = fmt.Errorf("match messages with replays: %w", err)
	}
	return b
}

func adoptedLetter(q settings.AdoptedQueue, record *sqsio.Record, now time.Time) letter.Letter {
	m, text := record.Message(), strayText
	if from, redriven := record.Redriven(); from != "" {
		m.Origin.ARN, text = from, "a redrive policy moved it from "+settings.QueueNameOf(from)+", and SQS records no error"
	} else if redriven {
		text = "a redrive policy moved it, and SQS records no error"
	}
	failure, ok := foreign.FailureOf(m, q.ErrorAttribute)
	if !ok {
		failure = letter.NewFailure(text, "", "")
	}
	return letter.New(q.Consumer, m, letter.Redriven, failure, now)
}
