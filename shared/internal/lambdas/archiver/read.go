package archiver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/adopt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	redrivenText = "a redrive policy moved it to the DLQ before the consumer reached a verdict"
	newerText    = ", so all of it is kept as the body"
)

// reader converts any message in one consumer's DLQ to a letter.
type reader struct {
	stage, consumer string
	spills          handoff.Spills
	deliveries      map[string]ledger.Delivery
	now             time.Time
	// locks collects the key locks that redriven envelopes carry. They are released once
	// the letter is stored.
	locks map[*sqsio.Record]ledger.KeyLock
	// adopted is nil unless the DLQ is an adopted one.
	adopted *adoptedBatch
}

func (a *Archiver) newReader(ctx context.Context, consumer string, records []sqsio.Record, log *slog.Logger) reader {
	r := reader{stage: a.Stage.Name, consumer: consumer, spills: handoff.Spills{Store: a.deps.Objects, Consumer: consumer}, now: a.deps.Now()}
	r.locks = map[*sqsio.Record]ledger.KeyLock{}
	if q, ok := a.AdoptedQueue(records[0].QueueARN); ok {
		r.adopted = a.readAdopted(ctx, q, records)
		return r
	}
	var bare []string
	for i := range records {
		if r.kindOf(&records[i]) != handoff.KindLetter {
			bare = append(bare, records[i].MessageID)
		}
	}
	ctx, cancel := awsdeps.WithHalfDeadline(ctx)
	defer cancel()
	var err error
	if r.deliveries, err = (ledger.Ledger{Table: a.deps.Table, Consumer: consumer}).Deliveries(ctx, bare); err != nil {
		// The history is optional, so a ledger failure does not delay archiving.
		log.Warn("redriven messages are archived without their history", "error", err)
	}
	return r
}

// kindOf says whether a record is a letter, an envelope or neither. A record that was redriven from
// the source queue is always a user's message, even if it looks like a letter or an envelope.
func (r reader) kindOf(record *sqsio.Record) handoff.Kind {
	from, redriven := record.Redriven()
	retryQueue := settings.RetryQueueName(r.stage, r.consumer, settings.IsFIFO(record.QueueARN))
	switch kind := handoff.KindOf(record); {
	case kind == handoff.KindLetter && !redriven:
		return kind
	case kind == handoff.KindEnvelope && slices.Contains([]string{"", retryQueue, settings.TimerQueueName(r.stage, r.consumer)}, settings.QueueNameOf(from)):
		return kind
	default:
		return ""
	}
}

// lettersOf converts a record to a letter, or a packed envelope to one for each unfinished
// message. It returns an error only if a retry could succeed.
func (r reader) lettersOf(ctx context.Context, record *sqsio.Record) ([]letter.Letter, error) {
	if r.adopted != nil {
		return []letter.Letter{r.adopted.letters[record]}, r.adopted.err
	}
	letters, err := make([]letter.Letter, 1), handoff.ErrNotDocument
	finished := 0
	switch r.kindOf(record) {
	case handoff.KindLetter:
		letters[0], err = r.spills.OpenLetter(ctx, record.Body)
	case handoff.KindEnvelope:
		var envelope handoff.Envelope
		envelope, err = r.spills.OpenEnvelope(ctx, record.Body)
		letters, finished = nil, min(r.deliveries[record.MessageID].Finished, len(envelope.Followers))
		for i, e := range envelope.Records() {
			l := r.redriven(e.Message, r.historyOf(record, i, e.History), redrivenText)
			l.Replay = e.Replay
			letters = append(letters, l)
		}
		if lock := handoff.KeyLockOf(record.Body); lock != (ledger.KeyLock{}) && !errors.Is(err, handoff.ErrNotDocument) {
			r.locks[record] = lock
		}
	}
	switch newer, isNewer := errors.AsType[*handoff.NewerError](err); {
	case isNewer:
		return []letter.Letter{r.redriven(record.Message(), r.historyOf(record, 0, retry.History{}), newer.Error()+newerText)}, nil
	case errors.Is(err, handoff.ErrNotDocument):
		return []letter.Letter{r.bare(record)}, nil
	case errors.Is(err, handoff.ErrSpillLost):
		letters[0].MessageLost, err = err.Error(), nil
	}
	return letters[finished:], err
}

// historyOf returns the history of one message in a record, given the message's index. It prefers the ledger's history. If the
// ledger has none for that message, it returns the history that was sent with the message.
func (r reader) historyOf(record *sqsio.Record, place int, sent retry.History) retry.History {
	if row, ok := r.deliveries[record.MessageID]; ok && row.Finished == place {
		return row.History
	}
	return sent
}

// bare returns a letter for a user's message that reached the DLQ without an envelope.
func (r reader) bare(record *sqsio.Record) letter.Letter {
	m, text := record.Message(), adopt.StrayText
	if from, redriven := record.Redriven(); redriven {
		text = redrivenText
		if from != "" {
			m.Origin.ARN = from
		}
	}
	return r.redriven(m, r.historyOf(record, 0, retry.History{}), text)
}

func (r reader) redriven(m message.Message, history retry.History, text string) letter.Letter {
	failure := letter.NewFailure(text, "", "")
	if last := history.Last(); last.Error != "" {
		// Use the last error's cause, so that the letter is grouped with others that failed the same way.
		failure = letter.NewFailure(text+"; its last error: "+last.Error, last.ErrorType, "")
		failure.Cause, failure.Code = last.ToCause(), last.Code
	}
	l := letter.New(r.consumer, m, letter.Redriven, failure, r.now)
	l.Attempts, l.History = history.Total, history.Brief()
	return l
}
