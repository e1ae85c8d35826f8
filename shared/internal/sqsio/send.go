package sqsio

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Outgoing is a message to send.
type Outgoing struct {
	Body       string
	Attributes map[string]types.MessageAttributeValue
	// Delay is for standard queues. GroupID and DeduplicationID are for FIFO queues.
	Delay           time.Duration
	GroupID         string
	DeduplicationID string
	// Spill, if set, is called when SQS refuses the message's size. It returns a smaller body, which
	// is sent before any later message of the group.
	Spill func(context.Context) (body string, err error)
}

// Size is the number of bytes that count towards MaxBytes.
func (o Outgoing) Size() int {
	size := len(o.Body)
	for name, a := range o.Attributes {
		size += len(name) + len(aws.ToString(a.DataType)) + len(aws.ToString(a.StringValue)) + len(a.BinaryValue)
	}
	return size
}

// Sent is the result of sending one message: its id, or an error.
type Sent struct {
	ID  string
	Err error
}

// ErrHeldBack is the error of a message that was not sent, because it would
// have overtaken an earlier one of its group.
var ErrHeldBack = errors.New("not sent, as an earlier message of its key failed")

// Send sends messages to a queue. On a FIFO queue it keeps each group's order. SQS can fail one entry of a batch and accept
// the next, so each call holds at most one message of each group, and a group stops at its first failure.
func (c Client) Send(ctx context.Context, queueURL string, messages []Outgoing) []Sent {
	results := make([]Sent, len(messages))
	var rounds [][]*entry
	depth := map[string]int{}
	for i := range messages {
		round := 0
		if m := &messages[i]; m.DeduplicationID != "" {
			round = depth[m.GroupID]
			depth[m.GroupID]++
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], &entry{&messages[i], &results[i]})
	}
	stopped := map[string]bool{}
	for _, round := range rounds {
		var going []*entry
		for _, e := range round {
			if stopped[e.GroupID] {
				e.result.Err = ErrHeldBack
			} else {
				going = append(going, e)
			}
		}
		errs := c.sendEntries(ctx, queueURL, going)
		c.resendRefused(ctx, queueURL, going, errs)
		for i, err := range errs {
			if err != nil {
				going[i].result.Err, stopped[going[i].GroupID] = err, true
			}
		}
	}
	return results
}

type entry struct {
	*Outgoing
	result *Sent
}

func (c Client) sendEntries(ctx context.Context, queueURL string, entries []*entry) []error {
	return inBatches(entries, (*entry).Size, func(batch []*entry) (result, error) { return c.sendBatch(ctx, queueURL, batch) })
}

func (c Client) sendBatch(ctx context.Context, queueURL string, batch []*entry) (result, error) {
	in := &sqs.SendMessageBatchInput{QueueUrl: &queueURL}
	byID := map[string]*entry{}
	for i, e := range batch {
		byID[*entryID(i)] = e
		in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{
			Id:                     entryID(i),
			MessageBody:            &e.Body,
			MessageAttributes:      e.Attributes,
			DelaySeconds:           seconds(min(e.Delay, MaxDelay)),
			MessageGroupId:         unlessEmpty(e.GroupID),
			MessageDeduplicationId: unlessEmpty(e.DeduplicationID),
		})
	}
	out, err := c.API.SendMessageBatch(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, accepted := range out.Successful {
		if e, ok := byID[aws.ToString(accepted.Id)]; ok {
			e.result.ID = aws.ToString(accepted.MessageId)
		}
	}
	return resultOf(out.Failed, out.Successful, func(e types.SendMessageBatchResultEntry) *string { return e.Id }), nil
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
