package rabbitmq

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// parseDeadLetters parses an event from the broker's own dead-letter queue. No handler runs: each
// message becomes a letter with the broker's reason.
func parseDeadLetters(payload []byte) ([]*stream.Record, error) {
	records, err := ParseEvent(payload)
	for _, r := range records {
		r.Rejection = rejectionOf(r.Message.Origin.RabbitMQ.Death)
		if id, replay, ok := Replayed(r.Message); ok {
			r.Message.ID, r.Replay, r.SharesID = id, replay, false
		}
	}
	return records, err
}

func rejectionOf(death message.RabbitMQDeath) *engine.Rejection {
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
	return &engine.Rejection{Reason: reason, Failure: letter.NewFailure(text, "rabbitmq", ""), Attempts: attempts}
}
