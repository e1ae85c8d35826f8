package sqsio

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

// SQS's limits.
const (
	// MaxBytes limits one message, attributes included, and also a whole batch.
	MaxBytes = 1 << 20
	// MaxDelay is the longest that SQS delays a message.
	MaxDelay   = 15 * time.Minute
	maxEntries = 10
)

const parallelCalls = 16

// Client splits any number of entries into batch calls. Each method returns one result for each entry. A result has an error
// unless SQS confirmed that entry.
type Client struct{ API API }

// API is the part of the SDK's client that Siding's functions and pollers call.
type API interface {
	SendMessage(context.Context, *sqs.SendMessageInput, ...func(*sqs.Options)) (*sqs.SendMessageOutput, error)
	SendMessageBatch(context.Context, *sqs.SendMessageBatchInput, ...func(*sqs.Options)) (*sqs.SendMessageBatchOutput, error)
	ReceiveMessage(context.Context, *sqs.ReceiveMessageInput, ...func(*sqs.Options)) (*sqs.ReceiveMessageOutput, error)
	DeleteMessageBatch(context.Context, *sqs.DeleteMessageBatchInput, ...func(*sqs.Options)) (*sqs.DeleteMessageBatchOutput, error)
	ChangeMessageVisibilityBatch(context.Context, *sqs.ChangeMessageVisibilityBatchInput, ...func(*sqs.Options)) (*sqs.ChangeMessageVisibilityBatchOutput, error)
	GetQueueAttributes(context.Context, *sqs.GetQueueAttributesInput, ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error)
}

// Hidden is a received message and the visibility timeout to give it.
type Hidden struct {
	ReceiptHandle string
	For           time.Duration
}

// Hide sets the visibility timeout of received messages.
func (c Client) Hide(ctx context.Context, queueURL string, messages []Hidden) []error {
	return inBatches(messages, zeroSize, func(batch []Hidden) (result, error) {
		in := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &queueURL}
		for i, m := range batch {
			in.Entries = append(in.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: entryID(i), ReceiptHandle: &m.ReceiptHandle, VisibilityTimeout: seconds(m.For),
			})
		}
		out, err := c.API.ChangeMessageVisibilityBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return resultOf(out.Failed, out.Successful, func(e types.ChangeMessageVisibilityBatchResultEntry) *string { return e.Id }), nil
	})
}

// Delete deletes received messages.
func (c Client) Delete(ctx context.Context, queueURL string, receiptHandles []string) []error {
	return inBatches(receiptHandles, zeroSize, func(batch []string) (result, error) {
		in := &sqs.DeleteMessageBatchInput{QueueUrl: &queueURL}
		for i, handle := range batch {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: entryID(i), ReceiptHandle: &handle})
		}
		out, err := c.API.DeleteMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return resultOf(out.Failed, out.Successful, func(e types.DeleteMessageBatchResultEntry) *string { return e.Id }), nil
	})
}

// result maps each entry id in one call to its error, or to nil if the entry succeeded.
type result map[string]error

// entryError is SQS's refusal of one entry, in a call that succeeded.
type entryError struct{ code, text string }

func (e entryError) Error() string { return e.code + ": " + e.text }

var errUnconfirmed = errors.New("SQS did not confirm the entry")

func resultOf[E any](failed []types.BatchResultErrorEntry, successful []E, id func(E) *string) result {
	r := result{}
	for _, e := range successful {
		r[aws.ToString(id(e))] = nil
	}
	for _, e := range failed {
		r[aws.ToString(e.Id)] = entryError{aws.ToString(e.Code), aws.ToString(e.Message)}
	}
	return r
}

func inBatches[E any](entries []E, size func(E) int, call func([]E) (result, error)) []error {
	errs := make([]error, len(entries))
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for next := 0; next < len(entries); {
		first, bytes := next, size(entries[next])
		for next++; next < len(entries) && next-first < maxEntries; next++ {
			if bytes += size(entries[next]); bytes > MaxBytes {
				break
			}
		}
		batch, batchErrs := entries[first:next], errs[first:next]
		calls.Go(func() error {
			r, err := call(batch)
			for i := range batch {
				switch entryErr, answered := r[*entryID(i)]; {
				case err != nil:
					batchErrs[i] = err
				case !answered:
					batchErrs[i] = errUnconfirmed
				default:
					batchErrs[i] = entryErr
				}
			}
			return nil
		})
	}
	_ = calls.Wait() // every error is in errs
	return errs
}

func zeroSize[E any](E) int { return 0 }

func entryID(i int) *string { return aws.String(strconv.Itoa(i)) }

// seconds rounds up, so that a wait never ends early.
func seconds(d time.Duration) int32 { return int32((max(d, 0) + time.Second - 1) / time.Second) }
