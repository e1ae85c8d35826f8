// Package poller emulates Lambda's event source mappings. A poller reads a source,
// invokes a function with the event that Lambda would build, and acts on the
// response as Lambda does with ReportBatchItemFailures on.
//
// There is one poller for each kind of source, shared by the local stack and memstack. A poller's Run method polls in real
// time. Its Step method delivers one batch without waiting, for use with a simulated clock. No poller filters events.
package poller

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/message"
)

// MaxEventBytes is the largest event that Lambda gives a function.
const MaxEventBytes = 6 << 20

const (
	longPoll        = 20 * time.Second
	pauseAfterError = 250 * time.Millisecond
	// These are Lambda's defaults for every broker, such as Kafka or RabbitMQ.
	defaultBrokerBatch  = 100
	defaultBrokerWindow = 500 * time.Millisecond
)

var (
	// ErrInvoke wraps an error from the function, to tell it from an error from the source.
	ErrInvoke = errors.New("the invocation failed")
	// ErrTooLarge means that a record is too large for an event. The poller skips the record, as Lambda may.
	ErrTooLarge = errors.New("the record does not fit in an event of 6 MB, and was skipped")
)

// Function invokes a function. An error stands for a function error, a timeout or
// a throttle, and fails the whole batch.
type Function = func(ctx context.Context, payload []byte) ([]byte, error)

// Mapping says how a source's messages are batched.
type Mapping struct {
	// BatchSize defaults to 10 for SQS and to 100 for a broker.
	BatchSize int
	// Window is how long a batch waits to fill, from its first message. For a
	// broker it defaults to 500 ms.
	Window time.Duration
	// MaxConcurrency limits the batches that run at once. Zero sets no limit.
	MaxConcurrency int
}

// recordsEvent builds an SQS, Kinesis or DynamoDB event from as many of the records as fit
// in limit bytes. n is the number that fit.
func recordsEvent[R any](records []R, jsonOf func(R) []byte, limit int) (event []byte, n int) {
	const end = "]}"
	event = []byte(`{"Records":[`)
	for _, r := range records {
		text := jsonOf(r)
		if len(event)+len(",")+len(text)+len(end) > limit {
			break
		}
		if n++; n > 1 {
			event = append(event, ',')
		}
		event = append(event, text...)
	}
	return append(event, end...), n
}

// nextBackoff returns the wait before a broker's failed batch is tried again.
func nextBackoff(last time.Duration) time.Duration {
	return min(max(2*last, 50*time.Millisecond), time.Second)
}

func report(ctx context.Context, onError func(error), err error) {
	if err != nil && ctx.Err() == nil && onError != nil {
		onError(err)
	}
}

// sleep waits for d or until ctx ends. It returns no error, because each poller's loop checks ctx itself.
func sleep(ctx context.Context, d time.Duration) { _ = awsdeps.Sleep(ctx, d) }

func encode(v any) []byte {
	text, _ := message.Marshal(v) // strings, bytes and numbers always encode
	return text
}

// signedBytes converts bytes to Java's signed form, in which Lambda writes headers.
func signedBytes(data []byte) []int8 {
	signed := make([]int8, len(data))
	for i, b := range data {
		signed[i] = int8(b)
	}
	return signed
}
