// Command payments handles the messages of the consumer "payments".
package main

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/consumer"
)

// Order is a message's JSON body. One that does not decode is dead-lettered.
type Order struct {
	ID string `json:"id"`
}

func main() { consumer.Start(handle) }

// handle may run more than once for a message, always with the same m.ID.
// Any plain error is retried with backoff, and in the end dead-lettered.
func handle(ctx context.Context, m consumer.Message[Order]) error {
	if m.Body.ID == "" {
		return consumer.Permanent(errors.New("the order has no id"))
	}
	m.Logger().InfoContext(ctx, "order handled", "order_id", m.Body.ID)
	return nil
}
