package publisher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const maxTopicEntries = 10

// topic is the Sender for an SNS topic.
type topic struct {
	api *sns.Client
	arn string
}

func (t topic) Check(m message.Message) error {
	return checkForSQS(m, settings.IsFIFO(t.arn), "SNS", MaxTopicBytes)
}

// Send makes one call after another. SNS can fail one entry of a batch and
// take the next, so a call to a FIFO topic holds one message of each key.
func (t topic) Send(ctx context.Context, messages []message.Message) []Result {
	fifo := settings.IsFIFO(t.arn)
	results := make([]Result, len(messages))
	stopped, inBatch := map[string]bool{}, map[string]bool{}
	var batch []int
	size := 0
	flush := func() {
		t.sendBatch(ctx, messages, batch, results)
		for _, i := range batch {
			if fifo && results[i].Err != nil {
				stopped[messages[i].Key] = true
			}
		}
		batch, size = nil, 0
		clear(inBatch)
	}
	for i, m := range messages {
		if len(batch) == maxTopicEntries || size+sizeOf(m) > MaxTopicBytes || inBatch[m.Key] {
			flush()
		}
		if stopped[m.Key] {
			results[i].Err = ErrNotSent
			continue
		}
		batch, size, inBatch[m.Key] = append(batch, i), size+sizeOf(m), fifo
	}
	if len(batch) > 0 {
		flush()
	}
	return results
}

// sendBatch sends the messages at the given positions, and sets their results.
func (t topic) sendBatch(ctx context.Context, messages []message.Message, positions []int, results []Result) {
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

func (t topic) entry(id string, m message.Message) types.PublishBatchRequestEntry {
	e := types.PublishBatchRequestEntry{Id: &id, Message: &m.Body}
	if m.Key != "" {
		e.MessageGroupId = &m.Key
	}
	if settings.IsFIFO(t.arn) {
		e.MessageDeduplicationId = new(cmp.Or(m.ID, rand.Text()))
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
