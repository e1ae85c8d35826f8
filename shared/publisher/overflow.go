package publisher

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// depthTTL is how long a reading of a queue's depth is used.
const depthTTL = time.Second

// boundedQueue is the Sender for a queue with a maximum length. It estimates the depth as the last reading plus what it has
// sent since. Other producers' sends, and sends that SQS has not yet counted, can take the queue past the limit.
type boundedQueue struct {
	queue
	consumer string
	intake   settings.Intake
	dlq      handoff.Sender

	// lock guards arn, depth and readAt. Unlike a mutex, it lets a waiter give up when its context ends.
	lock   *semaphore.Weighted
	arn    string
	depth  int
	readAt time.Time
	// inProgress counts messages that are admitted and not yet confirmed, which a reading would miss.
	inProgress atomic.Int64
}

func (l *boundedQueue) Send(ctx context.Context, messages []Outgoing) []Result {
	room, arn, err := l.admit(ctx, len(messages))
	if err != nil {
		return Failed(len(messages), fmt.Errorf("nothing was sent, as the depth of the queue of %s is not known: %w", l.consumer, err))
	}
	results := l.queue.Send(ctx, messages[:room])
	l.inProgress.Add(-int64(room))
	full := &OverflowError{Consumer: l.consumer, MaxLength: l.intake.MaxLength}
	if l.intake.OnOverflow == settings.OnOverflowDeadLetter {
		return append(results, l.deadLetter(ctx, messages[room:], arn, full)...)
	}
	return append(results, Failed(len(messages)-room, full)...)
}

// admit reserves room for as many of the wanted messages as fit.
func (l *boundedQueue) admit(ctx context.Context, wanted int) (room int, arn string, err error) {
	if err := l.lock.Acquire(ctx, 1); err != nil {
		return 0, "", err
	}
	defer l.lock.Release(1)
	if l.readAt.IsZero() || l.now().Sub(l.readAt) >= depthTTL {
		inProgress := int(l.inProgress.Load())
		d, err := l.client.Depth(ctx, l.url)
		if err != nil {
			return 0, "", err
		}
		// Messages that are running or waiting out a backoff do not count.
		l.arn, l.depth, l.readAt = d.ARN, inProgress+d.Ready+d.Delayed, l.now()
	}
	room = min(wanted, max(l.intake.MaxLength-l.depth, 0))
	l.depth += room
	l.inProgress.Add(int64(room))
	return room, l.arn, nil
}

func (l *boundedQueue) deadLetter(ctx context.Context, messages []Outgoing, arn string, full error) []Result {
	letters, now := make([]letter.Letter, len(messages)), l.now().UTC()
	for i := range messages {
		m := messages[i].message()
		m.ID, m.Origin = uuid.NewString(), message.Origin{Source: message.SQS, ARN: arn, SentAt: now}
		letters[i] = letter.New(l.consumer, m, letter.Overflow, letter.NewFailure(full.Error(), "overflow", ""), now)
	}
	// Drop the trace header. Otherwise Lambda's loop detection could refuse to invoke the archiver.
	results := make([]Result, len(messages))
	for i, err := range l.dlq.SendLetters(context.WithValue(ctx, callKey{}, &call{newChain: true}), letters) {
		if results[i] = (Result{ID: letters[i].ID, DeadLettered: true}); err != nil {
			results[i] = Result{Err: fmt.Errorf("%w, and its letter failed: %w", full, unconfirmed(ctx, "the DLQ", err))}
		}
	}
	return results
}
