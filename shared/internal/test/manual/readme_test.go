package main

import (
	"context"
	"errors"
	"testing"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumertest"
)

type Order struct {
	ID string `json:"id"`
}

func main() { consumer.StartBatch(handle) }

func handle(ctx context.Context, batch []consumer.Message[Order]) error {
	return insert(ctx, batch) // if this fails, Siding splits the batch to find the bad message
}

func insert(_ context.Context, batch []consumer.Message[Order]) error {
	for _, m := range batch {
		if m.Body.ID == "" {
			return errors.New("an order has no id")
		}
	}
	return nil
}

func TestAnOrderWithNoIDFailsAlone(t *testing.T) {
	c := consumertest.NewBatch(t, handle) // needs no AWS, and skips the waits
	got := c.Run(consumertest.Message{Body: `{}`}, consumertest.Message{Body: `{"id":"o1"}`})
	if got[0].Letter == nil || !got[1].Handled {
		t.Fatalf("got %+v", got)
	}
}
