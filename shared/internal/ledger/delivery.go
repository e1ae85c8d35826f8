package ledger

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// deliveryLife is how long a row is kept: longer than a message can stay in its queue
// and then in the DLQ.
const deliveryLife = 29 * 24 * time.Hour

// Delivery is the state of one SQS message. It is keyed by the SQS message ID, so
// duplicates of an envelope have separate rows, and only the invocation that received
// the message writes its row.
type Delivery struct {
	// Receives is the last receive count that the consumer recorded. If the next count is more than one higher, an invocation
	// ended without reporting.
	Receives int `json:"receives"`
	// Finished counts the records at the start of a packed envelope that are finished. The other fields describe the first
	// unfinished record.
	Finished int           `json:"finished,omitempty"`
	History  retry.History `json:"history,omitzero"`
	// Suspect is true if the message was in a batch that crashed, and has not yet run alone.
	Suspect bool `json:"suspect,omitempty"`
	// Started is set while the message runs alone. If a later delivery finds it set, that run crashed.
	Started *Start `json:"started,omitempty"`
	// Ended is set once the message is finished. It keeps the handler from running again
	// while a later step, such as releasing the key, is retried.
	Ended Ending `json:"ended,omitempty"`
}

// Start records when a suspect began to run alone.
type Start struct {
	At        time.Time `json:"at"`
	RequestID string    `json:"request_id,omitempty"`
	// Until is the latest time at which the run can end.
	Until time.Time `json:"until"`
}

type storedDelivery struct {
	versioned
	Delivery
}

// Deliveries returns what is recorded for the given SQS message ids.
func (l Ledger) Deliveries(ctx context.Context, sqsIDs []string) (map[string]Delivery, error) {
	return getAll(ctx, l, sqsIDs, l.deliveryKey, func(s storedDelivery) Delivery { return s.Delivery })
}

// SaveDeliveries records the state of messages, by SQS message id.
func (l Ledger) SaveDeliveries(ctx context.Context, deliveries map[string]Delivery, now time.Time) error {
	return putAll(ctx, l, deliveries, now.Add(deliveryLife), l.deliveryKey, func(d Delivery) any { return storedDelivery{current, d} })
}

func (l Ledger) deliveryKey(sqsID string) Key {
	return l.key(settings.DeliveryRows, sqsID, "-")
}
