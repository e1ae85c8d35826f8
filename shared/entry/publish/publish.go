// Package publish lets functions/publish start the HTTP API for sending messages.
package publish

import (
	"github.com/siding-dlq/siding/shared/internal/lambdas/publish"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/publisher/kinesis"
	"github.com/siding-dlq/siding/shared/publisher/rabbitmq"
)

// Start runs the Lambda function. It does not return.
func Start() { publish.Start(kafka.Driver, kinesis.Driver, rabbitmq.Driver) }
