// Command changes is the drill for a DynamoDB stream, whose items are drills.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/ddbstream"
)

type drill struct {
	ID      string `dynamodbav:"id"`
	Do      string `dynamodbav:"do"`
	SleepMS int    `dynamodbav:"sleep_ms"`
}

func main() {
	consumer.Start(func(_ context.Context, m consumer.Message[ddbstream.Change[drill]]) error {
		d := m.Body.New
		fmt.Printf("{\"drill\":%q,\"ok\":%t}\n", d.ID, d.Do == "ok")
		if time.Sleep(time.Duration(d.SleepMS) * time.Millisecond); d.Do != "ok" {
			return errors.New("the drill failed")
		}
		return nil
	})
}
