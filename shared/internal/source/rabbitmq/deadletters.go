package rabbitmq

import (
	"context"
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// deadLetters is a batch from the broker's own dead-letter queue. No handler runs: each message
// becomes a letter with the broker's reason.
type deadLetters struct{ *numbering }

// Open implements engine.Batch.
func (b deadLetters) Open(_ context.Context, tracker engine.Tracker) []*engine.Delivery {
	b.tracker = tracker
	for _, d := range b.deliveries {
		d.BrokerVerdict = brokerVerdictOf(d.Message.Origin.RabbitMQ.Death)
		if id, replay, ok := Replayed(d.Message); ok {
			d.Message.ID, d.Replay = id, replay
		}
	}
	return b.deliveries
}

// Settle implements engine.Batch. Nothing may go to the retry queue, where it
// would be taken for a replay.
func (deadLetters) Settle(context.Context, []*engine.Delivery, bool) {}

// Answer implements engine.Batch.
func (b deadLetters) Answer() ([]byte, error) {
	for _, d := range b.deliveries {
		if d.State != engine.Finished {
			b.keepForRetry()
			return nil, fmt.Errorf("the batch must be retried: message %q did not reach the DLQ", d.Message.ID)
		}
	}
	return acknowledged()
}

func brokerVerdictOf(death message.RabbitMQDeath) *engine.BrokerVerdict {
	reason, text, attempts := letter.Redriven, "the broker dead-lettered it from queue %s", 0
	switch death.Reason {
	case "rejected":
		reason, text, attempts = letter.Rejected, "a consumer of queue %s rejected it", int(death.Count)
	case "expired":
		reason, text = letter.Expired, "it expired in queue %s"
	case "maxlen":
		reason, text = letter.Overflow, "it was pushed out of queue %s, which was full"
	case "delivery_limit":
		reason, text, attempts = letter.Exhausted, "it reached the delivery limit of queue %s", int(death.Count)
	}
	if text = fmt.Sprintf(text, death.Queue); death.Queue == "" {
		text = "it reached the broker's dead-letter queue with no x-death header"
	}
	return &engine.BrokerVerdict{Reason: reason, Failure: letter.NewFailure(text, "rabbitmq", ""), Attempts: attempts}
}
