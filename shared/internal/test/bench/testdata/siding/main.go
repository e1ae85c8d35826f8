// Command siding is the benchmarks' handler as a whole function.
package main

import (
	"context"

	"github.com/siding-dlq/siding/shared/consumer"
)

type order struct {
	Items []struct {
		SKU string `json:"sku"`
	} `json:"items"`
}

func main() { consumer.Start(func(context.Context, consumer.Message[order]) error { return nil }) }
