package sqs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	mebibyte = 1 << 20
	invalid  = "InvalidParameterValue"
	accepted = "<nil>"
)

type (
	input      = sqs.SendMessageInput
	attributes = map[string]types.MessageAttributeValue
)

func attribute(name, dataType, value string) attributes {
	return attributes{name: {DataType: &dataType, StringValue: &value}}
}

func TestSendLimits(t *testing.T) {
	w := newWorld(t)
	standard, fifo := w.queue("q"), w.queue("q.fifo")
	many := func(n int) attributes {
		all := attributes{}
		for i := range n {
			all[fmt.Sprint("a", i)] = attribute("a", "String", "v")["a"]
		}
		return all
	}
	text := func(n int) *string { return aws.String(strings.Repeat("x", n)) }
	for name, c := range map[string]struct {
		in   input
		want string
	}{
		"largest body":            {input{MessageBody: text(mebibyte)}, accepted},
		"a byte more":             {input{MessageBody: text(mebibyte + 1)}, invalid},
		"attributes count too":    {input{MessageBody: text(mebibyte - 7), MessageAttributes: attribute("a", "String", "v")}, invalid},
		"empty body":              {input{MessageBody: text(0)}, "MissingParameter"},
		"edge characters":         {input{MessageBody: aws.String("\t\r\n \ud7ff\ue000\ufffd\U0010ffff")}, accepted},
		"control character":       {input{MessageBody: aws.String("\x01")}, "InvalidMessageContents"},
		"noncharacter":            {input{MessageBody: aws.String("\ufffe")}, "InvalidMessageContents"},
		"ten attributes":          {input{MessageAttributes: many(10)}, accepted},
		"eleven":                  {input{MessageAttributes: many(11)}, invalid},
		"reserved name":           {input{MessageAttributes: attribute("aWs.x", "String", "v")}, invalid},
		"doubled dot":             {input{MessageAttributes: attribute("a..b", "String", "v")}, invalid},
		"long name":               {input{MessageAttributes: attribute(*text(257), "String", "v")}, invalid},
		"empty value":             {input{MessageAttributes: attribute("a", "String", "")}, invalid},
		"control in value":        {input{MessageAttributes: attribute("a", "String", "\x00")}, invalid},
		"unknown type":            {input{MessageAttributes: attribute("a", "Text", "v")}, invalid},
		"text as binary":          {input{MessageAttributes: attribute("a", "Binary", "v")}, invalid},
		"not a number":            {input{MessageAttributes: attribute("a", "Number", "1x")}, invalid},
		"longest delay":           {input{DelaySeconds: 900}, accepted},
		"a second more":           {input{DelaySeconds: 901}, invalid},
		"dedup id on standard":    {input{MessageDeduplicationId: text(1)}, invalid},
		"longest FIFO ids":        {input{QueueUrl: fifo, MessageGroupId: text(128), MessageDeduplicationId: text(128)}, accepted},
		"long dedup id":           {input{QueueUrl: fifo, MessageGroupId: text(1), MessageDeduplicationId: text(129)}, invalid},
		"space in group":          {input{QueueUrl: fifo, MessageGroupId: aws.String("a b"), MessageDeduplicationId: text(1)}, invalid},
		"no group":                {input{QueueUrl: fifo, MessageDeduplicationId: text(1)}, "MissingParameter"},
		"no dedup id":             {input{QueueUrl: fifo, MessageGroupId: text(1)}, invalid},
		"delay on a FIFO message": {input{QueueUrl: fifo, MessageGroupId: text(1), MessageDeduplicationId: text(1), DelaySeconds: 1}, invalid},
		"no such queue":           {input{QueueUrl: text(3)}, "NonExistentQueue"},
	} {
		if c.in.QueueUrl == nil {
			c.in.QueueUrl = standard
		}
		if c.in.MessageBody == nil {
			c.in.MessageBody = text(1)
		}
		_, err := w.SendMessage(t.Context(), &c.in)
		assert.Equal(t, c.want, code(err), name)
	}
}

func TestBatchLimits(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	half := strings.Repeat("x", mebibyte/2)
	for want, batch := range map[string][]types.SendMessageBatchRequestEntry{
		"EmptyBatchRequest":            {},
		"TooManyEntriesInBatchRequest": entries(slices.Repeat([]string{"a"}, 11)...),
		"BatchRequestTooLong":          entries(half, half, "a"),
		"BatchEntryIdsNotDistinct":     slices.Concat(entries("a"), entries("b")),
		"InvalidBatchEntryId":          {{Id: aws.String("a.b"), MessageBody: &half}},
	} {
		_, err := w.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: q, Entries: batch})
		assert.Equal(t, want, code(err))
	}
	_, err := w.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: w.queue("q.fifo"), Entries: entries("a")})
	assert.Equal(t, "MissingParameter", code(err))

	out, err := w.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: q, Entries: entries("a", "\x01", "c")})
	require.NoError(t, err)
	require.Len(t, out.Failed, 1)
	assert.Equal(t, "1", *out.Failed[0].Id)
	assert.True(t, out.Failed[0].SenderFault)
	assert.Equal(t, "a c", w.bodies(q))
}

func TestQueueLimits(t *testing.T) {
	w := newWorld(t)
	w.queue("dlq")
	w.queue("closed", "RedriveAllowPolicy", `{"redrivePermission":"denyAll"}`)
	elevenSources := `{"redrivePermission":"byQueue","sourceQueueArns":["a"` + strings.Repeat(`,"a"`, 10) + `]}`
	for _, c := range []struct{ name, key, value, want string }{
		{"q", "VisibilityTimeout", "43201", "InvalidAttributeValue"},
		{"q", "MessageRetentionPeriod", "59", "InvalidAttributeValue"},
		{"q", "MessageRetentionPeriod", "1209601", "InvalidAttributeValue"},
		{"q", "RedriveAllowPolicy", elevenSources, "InvalidAttributeValue"},
		{"q", "ContentBasedDeduplication", "true", "InvalidAttributeName"},
		{"q", "FifoQueue", "true", invalid},
		{strings.Repeat("q", 81), "DelaySeconds", "0", invalid},
		{"q", "RedrivePolicy", redriveTo("missing", 1), invalid},
		{"q", "RedrivePolicy", redriveTo("closed", 1), invalid},
		{"q", "RedrivePolicy", redriveTo("dlq", 1001), invalid},
		{"q.fifo", "RedrivePolicy", redriveTo("dlq", 1), invalid},
		{"dlq", "DelaySeconds", "1", "QueueAlreadyExists"},
		{"dlq", "DelaySeconds", "0", accepted},
	} {
		_, err := w.create(c.name, c.key, c.value)
		assert.Equal(t, c.want, code(err), c)
	}
}

func TestQueueLifecycle(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	_, err := w.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: q, Attributes: map[string]string{"DelaySeconds": "9"}})
	require.NoError(t, err)
	w.send(q, "a")
	assert.Equal(t, "0 0 1", w.depths(q))
	_, err = w.PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: q})
	require.NoError(t, err)
	assert.Equal(t, "0 0 0", w.depths(q))
	listed, err := w.ListQueues(t.Context(), &sqs.ListQueuesInput{})
	require.NoError(t, err)
	assert.Equal(t, []string{*q}, listed.QueueUrls)
	_, err = w.DeleteQueue(t.Context(), &sqs.DeleteQueueInput{QueueUrl: q})
	require.NoError(t, err)
	_, err = w.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: aws.String("q")})
	assert.ErrorAs(t, err, new(*types.QueueDoesNotExist))
}

func TestNumbersLoseTheirZeros(t *testing.T) {
	w := newWorld(t)
	q := w.queue("q")
	for sent, want := range map[string]string{"007": "7", "100": "100", "-01.500": "-1.5", "0.0": "0", "10.05": "10.05"} {
		_, err := w.SendMessage(t.Context(), &input{QueueUrl: q, MessageBody: &sent, MessageAttributes: attribute("n", "Number.x", sent)})
		require.NoError(t, err)
		assert.Equal(t, want, *w.one(q).MessageAttributes["n"].StringValue)
	}
}

func TestAttributeChecksum(t *testing.T) {
	w := newWorld(t)
	all := attribute("s", "String", "v")
	all["b"] = types.MessageAttributeValue{DataType: aws.String("Binary"), BinaryValue: []byte{0, 255}}
	out, err := w.SendMessage(t.Context(), &input{QueueUrl: w.queue("q"), MessageBody: aws.String("a"), MessageAttributes: all})
	require.NoError(t, err)
	assert.Equal(t, "870a390e1932cb4398adb471b531bb54", *out.MD5OfMessageAttributes, "as moto computes it")
}
