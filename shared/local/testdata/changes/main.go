// Command changes prints each change to a table.
package main

import (
	"context"
	"fmt"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/consumer/ddbstream"
)

type item struct {
	N int `dynamodbav:"n"`
}

func main() {
	consumer.Start(func(_ context.Context, m consumer.Message[ddbstream.Change[item]]) error {
		_, err := fmt.Println("change", m.Key, m.Body.Kind, m.Body.Old, m.Body.New)
		return err
	})
}
