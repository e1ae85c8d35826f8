// Package poller plays Lambda's event source mappings: it reads a source, calls
// a function with the event that Lambda would build, and acts on the response
// as Lambda does with ReportBatchItemFailures on.
//
// It does not filter, and it does not scale: a fixed number of batches run at once.
package poller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	perCall          = 10 // messages in one receive or delete
	defaultBatchSize = 10
)

// ErrInvoke wraps an error from Invoke, to tell it from one of the queue's.
var ErrInvoke = errors.New("the invocation failed")

// Mapping is how a source's messages are batched.
type Mapping struct {
	// BatchSize defaults to 10.
	BatchSize int
	// Window is how long a batch waits to fill, from its first message.
	Window time.Duration
	// MaxConcurrency caps the batches that run at once. Zero means no cap of
	// the mapping's own.
	MaxConcurrency int
}

// SQS feeds one queue to one function.
type SQS struct {
	Client   *sqs.Client
	QueueURL string
	QueueARN string
	Mapping  Mapping
	// Invoke calls the function. An error stands for a function error, a
	// timeout or a throttle: the whole batch is left to reappear.
	Invoke func(ctx context.Context, payload []byte) ([]byte, error)
	// OnError, if set, is told of the errors that Run carries on after.
	OnError func(error)
	// Switch, if set, pauses Run.
	Switch *Switch
}

// Step delivers one batch of what is visible now, without waiting, and deletes
// what succeeded. It returns the size of the batch, even beside an error.
// A batch over 6 MB takes more than one invocation.
func (p SQS) Step(ctx context.Context) (delivered int, err error) {
	records, err := p.gather(ctx, 0, 0)
	return len(records), errors.Join(err, p.deliver(ctx, records))
}

// gather waits up to patience for a first message, and then up to window for
// the batch to fill. What it received comes back even beside an error.
func (p SQS) gather(ctx context.Context, patience, window time.Duration) ([]record, error) {
	batchSize := p.Mapping.BatchSize
	if batchSize == 0 {
		batchSize = defaultBatchSize
	}
	var records []record
	var closes time.Time
	for size, wait := 0, patience; len(records) < batchSize && size < MaxEventBytes; {
		asked := min(perCall, batchSize-len(records))
		messages, err := p.receive(ctx, asked, wait)
		if err != nil || len(records)+len(messages) == 0 {
			return records, err
		}
		if len(records) == 0 {
			closes = time.Now().Add(window)
		}
		for _, m := range messages {
			r := newRecord(m, p.QueueARN)
			records, size = append(records, r), size+len(r.json)
		}
		wait = min(max(time.Until(closes), 0), longPoll)
		if wait == 0 && (window > 0 || len(messages) < asked) {
			break
		}
		// SQS waits in whole seconds, so the last fraction is waited here.
		if wait < time.Second && len(messages) < asked {
			sleep(ctx, wait)
		}
	}
	return records, nil
}

func (p SQS) receive(ctx context.Context, limit int, wait time.Duration) ([]types.Message, error) {
	out, err := p.Client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &p.QueueURL,
		MaxNumberOfMessages:         int32(limit),
		WaitTimeSeconds:             int32(wait / time.Second),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, fmt.Errorf("poll %s: %w", p.QueueARN, err)
	}
	return out.Messages, nil
}

// deliver invokes the function on the records, in events of at most 6 MB.
func (p SQS) deliver(ctx context.Context, records []record) error {
	for len(records) > 0 {
		event, n := nextEvent(records)
		response, err := p.Invoke(ctx, event)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrInvoke, err)
		}
		done, err := succeeded(records[:n], response)
		if err == nil {
			err = p.delete(ctx, done)
		}
		// On FIFO, what is left may be behind a message that just failed.
		if err != nil || len(done) < n && p.fifo() {
			return err
		}
		records = records[n:]
	}
	return nil
}

func (p SQS) fifo() bool { return strings.HasSuffix(p.QueueARN, ".fifo") }

func (p SQS) delete(ctx context.Context, records []record) error {
	var errs []error
	for chunk := range slices.Chunk(records, perCall) {
		in := &sqs.DeleteMessageBatchInput{QueueUrl: &p.QueueURL}
		for i, r := range chunk {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: &r.receiptHandle})
		}
		out, err := p.Client.DeleteMessageBatch(ctx, in)
		if err == nil && len(out.Failed) > 0 {
			err = fmt.Errorf("%d of %d failed: %s", len(out.Failed), len(chunk), aws.ToString(out.Failed[0].Message))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("delete from %s: %w", p.QueueARN, err))
		}
	}
	return errors.Join(errs...)
}
