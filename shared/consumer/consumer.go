// Package consumer runs a message handler on AWS Lambda, with retries, dead
// letters and isolation from its neighbours' failures.
//
//	func main() {
//		consumer.Start(func(ctx context.Context, m consumer.Message[Order]) error {
//			return ship(ctx, m.Body)
//		})
//	}
//
// If the handler returns nil, the message is handled. After an error or a panic, the message is retried and finally
// dead-lettered. To choose another outcome, return [Permanent], [RetryAfter] or [Unavailable]. Settings come from the stage
// file.
//
// Delivery is at least once, and handlers run concurrently for messages that
// share no ordering key. To handle many messages in one call, use [StartBatch].
package consumer

import (
	"context"

	"github.com/siding-dlq/siding/shared/internal/adapt"
	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/process"
)

// Handler processes one message. Its context ends at the consumer's timeout. If the handler keeps running after that, Siding
// abandons it and replaces its process.
//
// The body is decoded into T as by encoding/json. A body that does not decode is dead-lettered as malformed, and the handler is
// not called. If T is []byte, the body is not decoded.
type Handler[T any] func(ctx context.Context, m Message[T]) error

// Start runs h as this Lambda function. It does not return.
func Start[T any](h Handler[T], options ...Option) {
	var o adapt.Options
	Options(options...)(&o)
	awsdeps.ExitIf(process.Serve(h.ForEngine(o), o), "consumer")
}
