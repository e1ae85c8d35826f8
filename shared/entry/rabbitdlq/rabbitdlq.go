// Package rabbitdlq lets functions/rabbitdlq start the consumer of a RabbitMQ broker's dead letters.
package rabbitdlq

import "github.com/siding-dlq/siding/shared/internal/lambdas/rabbitdlq"

// Start runs the Lambda function. It does not return.
func Start() { rabbitdlq.Start() }
