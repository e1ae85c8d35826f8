// Package adopt reads the DLQ of a consumer that Siding does not run. It makes letters of the
// queue's messages, and finds what a replay of each should send. The archiver and `siding scan`
// both use it.
package adopt

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/foreign"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// StrayText is the error text for a message that was sent straight to a DLQ, with no record of why.
	StrayText   = "it was found in the DLQ with no record of why"
	noErrorText = ", and SQS records no error"

	// operatorClockSlack is how far an operator's clock may be ahead of SQS's.
	operatorClockSlack = time.Minute
)

// HasNoError reports whether a cause means that no error was recorded for its messages.
func HasNoError(cause string) bool {
	return cause == StrayText || strings.HasSuffix(cause, noErrorText)
}

// Queue is the DLQ of a consumer that Siding does not run.
type Queue struct {
	// Ledger belongs to the consumer name under which the letters are stored.
	Ledger ledger.Ledger
	// ErrorAttribute names the message attribute that holds the error. It may be empty.
	ErrorAttribute string
}

// Letters returns a letter for each record. Every record is treated as a user's message, whatever it looks like. A
// message that a replay sent becomes the next failure of the replayed letter, and the replay's outcome is
// recorded. If several messages match one replay, all but one become new letters.
//
// Do not store the letters after an error, because a replay that came back could be mistaken for a new message.
func (q Queue) Letters(ctx context.Context, records []sqsio.Record, now time.Time) ([]letter.Letter, error) {
	letters := make([]letter.Letter, len(records))
	for i := range records {
		letters[i] = q.letterOf(&records[i], now)
	}
	returns, err := q.returnsAmong(ctx, letters)
	var outcomes []ledger.Outcome
	for i := range letters {
		l := &letters[i]
		if sent, returned := returns[l.Message.ID]; returned {
			l.ID, l.Replay, l.Message.ID = sent.ID, sent.Replay, sent.ID
			if sent.Origin.Source != "" { // an erase removes the origin
				l.Message.Origin = sent.Origin
			}
			outcomes = append(outcomes, ledger.Outcome{ID: l.ID, Replay: l.Replay, Ending: ledger.DeadLettered, At: l.FailedAt, Cause: l.Cause})
		}
	}
	if err == nil && len(outcomes) > 0 {
		err = q.Ledger.SaveOutcome(ctx, outcomes...)
	}
	if err != nil {
		err = fmt.Errorf("match messages with replays: %w", err)
	}
	return letters, err
}

// returnsAmong finds the letters whose messages were sent by a replay and have come back. It returns those replays by SQS id.
func (q Queue) returnsAmong(ctx context.Context, letters []letter.Letter) (map[string]ledger.SentReplay, error) {
	var ids []string
	frameworkIDs := make([]string, len(letters))
	for i, l := range letters {
		ids = append(ids, l.Message.ID)
		if frameworkIDs[i] = foreign.FrameworkID(l.Message); frameworkIDs[i] != "" {
			ids = append(ids, frameworkIDs[i])
		}
	}
	replays, err := q.Ledger.SentReplays(ctx, ids)
	if err != nil {
		return nil, err
	}
	var bySQSID, byFrameworkID []ledger.Return
	for i, l := range letters {
		m := l.Message
		if sent, found := replays[m.ID]; found {
			bySQSID = append(bySQSID, ledger.Return{SentReplay: sent, SQSID: m.ID})
			continue
		}
		// A second delivery of an earlier failure has the same framework id, but is older than the replay.
		if sent, found := replays[frameworkIDs[i]]; found && m.ID != sent.ID && m.Origin.SentAt.After(sent.At.Add(-operatorClockSlack)) {
			byFrameworkID = append(byFrameworkID, ledger.Return{SentReplay: sent, SQSID: m.ID})
		}
	}
	// Different messages can share a framework id. If two became one letter, only one would be listed or replayed. So only one
	// message may claim each replay, and matches by SQS id get the first chance.
	returns, err := q.Ledger.ClaimReturns(ctx, bySQSID)
	if err != nil {
		return nil, err
	}
	more, err := q.Ledger.ClaimReturns(ctx, byFrameworkID)
	maps.Copy(returns, more)
	return returns, err
}

func (q Queue) letterOf(record *sqsio.Record, now time.Time) letter.Letter {
	m, text := record.Message(), StrayText
	if from, redriven := record.Redriven(); from != "" {
		m.Origin.ARN, text = from, "a redrive policy moved it from "+settings.QueueNameOf(from)+noErrorText
	} else if redriven {
		text = "a redrive policy moved it" + noErrorText
	}
	failure, ok := foreign.FailureOf(payload.UnwrapSNS(m), q.ErrorAttribute)
	if !ok {
		failure = letter.NewFailure(text, "", "")
	}
	return letter.New(q.Ledger.Consumer, m, letter.Redriven, failure, now)
}
