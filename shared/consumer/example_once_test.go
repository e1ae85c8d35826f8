package consumer_test

import (
	"context"
	"fmt"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

type Payment struct {
	ID    string `json:"payment_id"`
	Cents int    `json:"cents"`
}

// A payment that its producer sends twice is charged once.
func ExampleOnce() {
	charge := func(_ context.Context, m consumer.Message[Payment]) error {
		fmt.Println("charging", m.Body.Cents, "cents")
		return nil
	}
	handler := consumer.Once(charge, consumer.OnceOptions[Payment]{
		Key:     func(m consumer.Message[Payment]) string { return m.Body.ID },
		Payload: func(m consumer.Message[Payment]) string { return fmt.Sprint(m.Body.Cents) },
	})

	c := consumertest.New(exampleT{}, handler) // in main: consumer.Start(handler)
	payment := consumertest.Message{Body: `{"payment_id":"p-1","cents":500}`}
	fmt.Println("handled:", c.Run(payment)[0].Handled)
	fmt.Println("resend skipped:", c.Run(payment)[0].Skipped)
	fmt.Println("another amount:", c.Run(consumertest.Message{Body: `{"payment_id":"p-1","cents":900}`})[0].Letter.Reason)
	// Output:
	// charging 500 cents
	// handled: true
	// resend skipped: true
	// another amount: rejected
}
