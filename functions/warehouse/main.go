// Command warehouse is an example of a batch handler. It inserts page views into a fake
// warehouse, hundreds at a time. docs/guides/batches.md describes it.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/consumer"
)

// View is one row.
type View struct {
	// ID is the row's key, so that a message which is delivered twice makes one row.
	ID   string    `json:"view_id"`
	Page string    `json:"page"`
	At   time.Time `json:"at"`
}

func main() {
	consumer.StartBatch(loadInto(&warehouse{}), consumer.AllOrNothing())
}

func loadInto(w *warehouse) consumer.BatchHandler[View] {
	return func(ctx context.Context, batch []consumer.Message[View]) error {
		views := make([]View, len(batch))
		for i, m := range batch {
			views[i] = m.Body
		}
		// The error does not say which row is bad. Siding finds that out.
		if err := w.insert(ctx, views); err != nil {
			return fmt.Errorf("insert page views: %w", err)
		}
		return nil
	}
}
