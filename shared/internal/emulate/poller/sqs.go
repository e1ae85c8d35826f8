package poller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

const (
	perCall          = 10 // messages in one receive
	defaultBatchSize = 10
)

// SQS feeds one queue to one function.
type SQS struct {
	Client   sqsio.API
	QueueURL string
	QueueARN string
	Mapping  Mapping
	Invoke   Function
	// OnError, if set, receives the errors after which Run continues.
	OnError func(error)
	// Switch, if set, pauses Run.
	Switch *Switch
}

// Step delivers one batch of the messages that are visible now, without waiting, and deletes those that succeeded.
// It returns the size of the batch, even with an error. A batch over 6 MB takes more than one invocation.
func (p SQS) Step(ctx context.Context) (delivered int, err error) {
	records, err := p.gather(ctx, 0, 0)
	return len(records), errors.Join(err, p.deliver(ctx, records))
}

// Run polls until ctx ends. It returns after the current invocations have ended. It scales as Lambda
// does: it starts with five concurrent batches, and adds five each second while there is a backlog.
func (p SQS) Run(ctx context.Context) {
	// One worker gathers at a time, so that a window fills one batch and not several.
	gathering := make(chan struct{}, 1)
	scale := newScaler(p.Mapping.Concurrency())
	var workers sync.WaitGroup
	for range p.Mapping.Concurrency() {
		workers.Go(func() {
			p.Switch.repeat(ctx, func(polling context.Context) {
				gathering <- struct{}{}
				records := p.nextBatch(polling, scale)
				<-gathering
				if len(records) > 0 && ctx.Err() == nil {
					report(ctx, p.OnError, p.deliver(ctx, records))
					scale.release()
				}
			})
		})
	}
	workers.Wait()
}

// nextBatch waits until another batch may run, and gathers it. Unless the batch is
// empty, the caller must release scale.
func (p SQS) nextBatch(ctx context.Context, scale *scaler) []record {
	if ctx.Err() != nil || !scale.acquire(ctx) {
		return nil
	}
	records, err := p.gather(ctx, longPoll, p.Mapping.Window)
	report(ctx, p.OnError, err)
	if len(records) == 0 {
		scale.release()
		scale.shrink()
		if err != nil {
			sleep(ctx, pauseAfterError)
		}
	}
	return records
}

// gather waits up to timeout for a first message, and then up to window for
// the batch to fill. On an error it still returns what it had received.
func (p SQS) gather(ctx context.Context, timeout, window time.Duration) ([]record, error) {
	batchSize := cmp.Or(p.Mapping.BatchSize, defaultBatchSize)
	var records []record
	var deadline time.Time
	for size, wait := 0, timeout; len(records) < batchSize && size < MaxEventBytes; {
		asked := min(perCall, batchSize-len(records))
		messages, err := p.receive(ctx, asked, wait)
		if err != nil || len(records)+len(messages) == 0 {
			return records, err
		}
		if len(records) == 0 {
			deadline = time.Now().Add(window)
		}
		for _, m := range messages {
			r := newRecord(m, p.QueueARN)
			records, size = append(records, r), size+len(r.json)
		}
		wait = min(max(time.Until(deadline), 0), longPoll)
		if wait == 0 && (window > 0 || len(messages) < asked) {
			break
		}
		// SQS waits only in whole seconds, so sleep here for the remaining fraction.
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
		event, n := recordsEvent(records, func(r record) []byte { return r.json }, MaxEventBytes) // any one message fits
		response, err := p.Invoke(ctx, event)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrInvoke, err)
		}
		done, _, err := splitBatch(records[:n], response, func(r record) string { return r.id }, parseText)
		if err == nil {
			err = p.delete(ctx, done)
		}
		// On a FIFO queue, stop after any failure. The remaining records may be in the same group as the failed record.
		if err != nil || len(done) < n && strings.HasSuffix(p.QueueARN, ".fifo") {
			return err
		}
		records = records[n:]
	}
	return nil
}

func (p SQS) delete(ctx context.Context, records []record) error {
	handles := make([]string, len(records))
	for i, r := range records {
		handles[i] = r.receiptHandle
	}
	if err := cmp.Or(sqsio.Client{API: p.Client}.Delete(ctx, p.QueueURL, handles)...); err != nil {
		return fmt.Errorf("delete from %s: %w", p.QueueARN, err)
	}
	return nil
}
