package publisher

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/uuid"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// depthTTL is how long a reading of a queue's depth is used.
const depthTTL = time.Second

// limited is the Sender for a queue with a maximum length. It adds what it
// sends to the last reading, so it passes the limit only by what that reading
// lacks: others' sends since, and any that SQS had yet to count.
type limited struct {
	queue
	consumer string
	intake   settings.Intake
	post     handoff.Sender

	// turn guards arn, depth and readAt, and can be given up on.
	turn   chan struct{}
	arn    string
	depth  int
	readAt time.Time
	// underWay are admitted and not yet confirmed, so no reading has them.
	underWay atomic.Int64
}

func (l *limited) Send(ctx context.Context, messages []message.Message) []Result {
	room, arn, err := l.admit(ctx, len(messages))
	if err != nil {
		return Failed(len(messages), fmt.Errorf("nothing was sent, as the depth of the queue of %s is not known: %w", l.consumer, err))
	}
	results := l.queue.Send(ctx, messages[:room])
	l.underWay.Add(-int64(room))
	full := &OverflowError{Consumer: l.consumer, MaxLength: l.intake.MaxLength}
	if l.intake.OnOverflow == settings.OnOverflowDeadLetter {
		return append(results, l.deadLetter(ctx, messages[room:], arn, full)...)
	}
	return append(results, Failed(len(messages)-room, full)...)
}

// admit takes room for as many of the wanted messages as fit.
func (l *limited) admit(ctx context.Context, wanted int) (room int, arn string, err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return 0, "", ctx.Err()
	}
	if l.readAt.IsZero() || l.now().Sub(l.readAt) >= depthTTL {
		if err := l.read(ctx); err != nil {
			return 0, "", err
		}
	}
	room = min(wanted, max(l.intake.MaxLength-l.depth, 0))
	l.depth += room
	l.underWay.Add(int64(room))
	return room, l.arn, nil
}

// read counts the messages that are ready or delayed, and not those that run
// or wait out a backoff.
func (l *limited) read(ctx context.Context) error {
	const ready, delayed, arn = types.QueueAttributeNameApproximateNumberOfMessages,
		types.QueueAttributeNameApproximateNumberOfMessagesDelayed, types.QueueAttributeNameQueueArn
	depth := int(l.underWay.Load())
	out, err := l.client.API.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &l.url, AttributeNames: []types.QueueAttributeName{ready, delayed, arn},
	})
	if err != nil {
		return err
	}
	for _, name := range []types.QueueAttributeName{ready, delayed} {
		n, err := strconv.Atoi(out.Attributes[string(name)])
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		depth += n
	}
	l.arn, l.depth, l.readAt = out.Attributes[string(arn)], depth, l.now()
	return nil
}

func (l *limited) deadLetter(ctx context.Context, messages []message.Message, arn string, full error) []Result {
	letters, now := make([]letter.Letter, len(messages)), l.now().UTC()
	for i, m := range messages {
		m.ID, m.Origin = uuid.NewString(), message.Origin{Source: message.SQS, ARN: arn, SentAt: now}
		letters[i] = letter.New(l.consumer, m, letter.Overflow, letter.NewFailure(full.Error(), "overflow", ""), now)
	}
	// With a call of its own, or a long chain would reach the archiver and be refused there.
	results := make([]Result, len(messages))
	for i, err := range l.post.SendLetters(context.WithValue(ctx, callKey{}, &call{newChain: true}), letters) {
		if results[i] = (Result{ID: letters[i].ID, DeadLettered: true}); err != nil {
			results[i] = Result{Err: fmt.Errorf("%w, and its letter failed: %w", full, unconfirmed(ctx, "the DLQ", err))}
		}
	}
	return results
}
