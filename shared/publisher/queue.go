package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// queue is the Sender for one SQS queue.
type queue struct {
	client sqsio.Client
	url    string
	now    func() time.Time
}

func (q queue) Check(m Outgoing) error {
	return checkForSQS(m, settings.IsFIFO(q.url), "SQS", MaxQueueBytes)
}

// Send asks SQS to delay each message until it is due, up to SQS's limit of 15 minutes. The consumer reads the not-before
// attribute and waits out any remaining time.
func (q queue) Send(ctx context.Context, messages []Outgoing) []Result {
	entries, now, fifo := make([]sqsio.Outgoing, len(messages)), q.now(), settings.IsFIFO(q.url)
	for i, m := range messages {
		entries[i] = sqsio.OutgoingOf(m.message(), fifo)
		entries[i].DeduplicationID = cmp.Or(m.DeduplicationID, entries[i].DeduplicationID)
		if due, _ := m.Attributes.Time(message.AttributeNotBefore); due.After(now) && !fifo {
			entries[i].Delay = due.Sub(now)
		}
	}
	results := make([]Result, len(messages))
	for i, sent := range q.client.Send(ctx, q.url, entries) {
		results[i] = Result{ID: sent.ID, Err: unconfirmed(ctx, "SQS", sent.Err)}
	}
	return results
}

func (queue) Close() {}

// unconfirmed wraps a send error to say whether the message was never sent or may have arrived.
func unconfirmed(ctx context.Context, service string, err error) error {
	switch held := errors.Is(err, ErrNotSent) || errors.Is(err, sqsio.ErrHeldBack); {
	case err == nil:
		return nil
	case held && ctx.Err() != nil:
		return fmt.Errorf("%w: %w", ErrNotSent, ctx.Err())
	case held:
		return ErrNotSent
	case sqsio.RefusedSize(err):
		return fmt.Errorf("%w for %s: %w", ErrTooLarge, service, err)
	default:
		return fmt.Errorf("%s did not confirm it: %w", service, err)
	}
}
