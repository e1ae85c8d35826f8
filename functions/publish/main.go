// Command publish takes messages over HTTP. docs/publishing.md has the API.
package main

import (
	"github.com/siding-dlq/siding/shared/internal/lambdas/publish"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/publisher/rabbitmq"
)

func main() { publish.Start(kafka.Driver, rabbitmq.Driver) }
