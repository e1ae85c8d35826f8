package consumer_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

// Under strict_order, an account's payments wait behind its letter. After a fix and a replay, they run in order.
func Example_replayABlockedKey() {
	limit := 1000
	charge := func(_ context.Context, m consumer.Message[Payment]) error {
		if m.Body.Cents > limit {
			return consumer.Permanent(errors.New("over the limit"))
		}
		fmt.Println("charging", m.Body.ID)
		return nil
	}
	c := consumertest.New(exampleT{}, charge, consumertest.WithSettings("{sqs: {fifo: true}, strict_order: true}"))
	got := c.Run(
		consumertest.Message{Key: "account-1", Body: `{"payment_id":"p-1","cents":5000}`},
		consumertest.Message{Key: "account-1", Body: `{"payment_id":"p-2","cents":200}`},
		consumertest.Message{Key: "account-1", Body: `{"payment_id":"p-3","cents":300}`},
	)
	fmt.Println(got[0].Letter.Reason, "and parked:", got[1].Parked, got[2].Parked)

	limit = 10000 // the fix
	c.Replay(got[0].Letter)
	// Output:
	// rejected and parked: true true
	// charging p-1
	// charging p-2
	// charging p-3
}
