// Command payments charges each payment once.
package main

import (
	"context"
	"errors"

	"github.com/siding-dlq/siding/shared/consumer"
)

// Payment is a message's JSON body.
type Payment struct {
	ID    string `json:"payment_id"`
	Cents int    `json:"cents"`
}

func main() { consumer.Start(handler(func(context.Context, Payment) error { return nil })) }

func handler(charge func(context.Context, Payment) error) consumer.Handler[Payment] {
	return consumer.Once(func(ctx context.Context, m consumer.Message[Payment]) error {
		if m.Body.Cents <= 0 {
			return consumer.Permanent(errors.New("the payment has no amount"))
		}
		// The provider is given the payment's id as an idempotency key, so a repeat is harmless.
		return charge(ctx, m.Body)
	}, consumer.OnceOptions[Payment]{
		Key: func(m consumer.Message[Payment]) string { return m.Body.ID },
	})
}
