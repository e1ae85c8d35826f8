package publisher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/settings"
)

const (
	maxTopicEntries    = 10
	parallelTopicCalls = 16
)

// topic is the Sender for an SNS topic.
type topic struct {
	api *sns.Client
	arn string
}

func (t topic) Check(m Outgoing) error {
	return checkForSQS(m, settings.IsFIFO(t.arn), "SNS", MaxTopicBytes)
}

// Send makes several calls at once. SNS can fail one entry of a batch and take the next, so a FIFO
// topic gets each key's first message, then each key's second, and so on. A key stops at its first failure.
func (t topic) Send(ctx context.Context, messages []Outgoing) []Result {
	var rounds [][]int
	fifo, depth := settings.IsFIFO(t.arn), map[string]int{}
	for i, m := range messages {
		round := depth[m.Key]
		if fifo {
			depth[m.Key]++
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], i)
	}
	results, stopped := Failed(len(messages), ErrNotSent), map[string]bool{}
	for _, round := range rounds {
		round = slices.DeleteFunc(round, func(i int) bool { return stopped[messages[i].Key] })
		t.sendRound(ctx, messages, round, results)
		for _, i := range round {
			if results[i].Err != nil {
				stopped[messages[i].Key] = true
			}
		}
	}
	return results
}

// sendRound sends the messages at the given positions in any order, and sets their results.
func (t topic) sendRound(ctx context.Context, messages []Outgoing, positions []int, results []Result) {
	var calls errgroup.Group
	calls.SetLimit(parallelTopicCalls)
	for len(positions) > 0 {
		n, size := 1, sizeOf(messages[positions[0]])
		for ; n < min(len(positions), maxTopicEntries); n++ {
			if size += sizeOf(messages[positions[n]]); size > MaxTopicBytes {
				break
			}
		}
		batch := positions[:n]
		calls.Go(func() error {
			t.sendBatch(ctx, messages, batch, results)
			return nil
		})
		positions = positions[n:]
	}
	_ = calls.Wait() // every error is in results
}

// sendBatch sends the messages at the given positions, and sets their results.
func (t topic) sendBatch(ctx context.Context, messages []Outgoing, positions []int, results []Result) {
	in := &sns.PublishBatchInput{TopicArn: &t.arn}
	for _, i := range positions {
		in.PublishBatchRequestEntries = append(in.PublishBatchRequestEntries, t.entry(strconv.Itoa(i), messages[i]))
	}
	out, err := t.api.PublishBatch(ctx, in)
	answers := map[string]Result{}
	if err == nil {
		err = errors.New("its answer leaves the entry out")
		for _, e := range out.Successful {
			answers[aws.ToString(e.Id)] = Result{ID: aws.ToString(e.MessageId)}
		}
		for _, e := range out.Failed {
			answers[aws.ToString(e.Id)] = Result{Err: fmt.Errorf("%s: %s", aws.ToString(e.Code), aws.ToString(e.Message))}
		}
	}
	for _, i := range positions {
		answer, answered := answers[strconv.Itoa(i)]
		if !answered {
			answer.Err = err
		}
		results[i] = Result{ID: answer.ID, Err: unconfirmed(ctx, "SNS", answer.Err)}
	}
}

func (t topic) entry(id string, m Outgoing) types.PublishBatchRequestEntry {
	e := types.PublishBatchRequestEntry{Id: &id, Message: &m.Body}
	if m.Key != "" {
		e.MessageGroupId = &m.Key
	}
	if settings.IsFIFO(t.arn) {
		e.MessageDeduplicationId = new(cmp.Or(m.DeduplicationID, rand.Text()))
	}
	for _, a := range m.Attributes {
		if e.MessageAttributes == nil {
			e.MessageAttributes = map[string]types.MessageAttributeValue{}
		}
		e.MessageAttributes[a.Name] = types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
	}
	return e
}

func (topic) Close() {}
