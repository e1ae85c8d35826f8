// Command orders is an example consumer. Placing an order schedules a later check, which cancels the order if it is still
// unpaid. docs/guides/orders.md walks through it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/siding-dlq/siding/shared/consumer"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

func main() {
	s, err := open(context.Background())
	if err != nil {
		log.Fatalf("orders cannot start: %v", err)
	}
	consumer.Start(s.handle)
}

func open(ctx context.Context) (shop, error) {
	payWithin, err := time.ParseDuration(cmp.Or(os.Getenv("PAY_WITHIN"), "30m"))
	if err != nil {
		return shop{}, fmt.Errorf("read PAY_WITHIN: %w", err)
	}
	name := os.Getenv(settings.EnvTable)
	if name == "" {
		return shop{}, fmt.Errorf("%s is not set: give the consumer a table in the stage file", settings.EnvTable)
	}
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return shop{}, err
	}
	p, err := publisher.FromEnv(ctx)
	if err != nil {
		return shop{}, err
	}
	return shop{orders: table{dynamodb.NewFromConfig(cfg), name}, warehouse: sandbox{}, publish: p.Publish, payWithin: payWithin}, nil
}
