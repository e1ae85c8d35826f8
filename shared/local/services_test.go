package local_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/internal/ledger"
)

func (f *fixture) testIdentity(t *testing.T) {
	client := sts.NewFromConfig(f.config())
	who, err := client.GetCallerIdentity(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, "arn:aws:iam::000000000000:user/local", *who.Arn)
	_, err = client.GetSessionToken(t.Context(), nil)
	require.ErrorContains(t, err, "serves only GetCallerIdentity")
}

func (f *fixture) testPause(t *testing.T) {
	const name = "siding-test-probe"
	ctx, functions, queues := t.Context(), lambda.NewFromConfig(f.config()), f.SQS().Client()
	all, err := functions.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{FunctionName: aws.String(name)})
	require.NoError(t, err)
	require.Len(t, all.EventSourceMappings, 2, "the source and the retry queue")
	one, err := functions.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{EventSourceArn: aws.String(fakesqs.ARN(name))})
	require.NoError(t, err)
	require.Len(t, one.EventSourceMappings, 1)
	id := one.EventSourceMappings[0].UUID

	set := func(enabled bool, state string) {
		_, err := functions.UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{UUID: id, Enabled: &enabled})
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			m, err := functions.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: id})
			return err == nil && *m.State == state
		}, patience, tick)
	}
	set(false, "Disabled")
	url := aws.String(f.Endpoint() + "/000000000000/" + name)
	_, err = queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: url, MessageBody: aws.String("a")})
	require.NoError(t, err)
	taken := func() bool {
		out, err := queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"All"}})
		return err == nil && out.Attributes["ApproximateNumberOfMessages"] == "0"
	}
	assert.Never(t, taken, 300*time.Millisecond, tick)
	set(true, "Enabled")
	assert.Eventually(t, taken, patience, tick)

	_, err = functions.UpdateEventSourceMapping(ctx, &lambda.UpdateEventSourceMappingInput{UUID: id, BatchSize: aws.Int32(1)})
	require.ErrorContains(t, err, "only Enabled")
	_, err = functions.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: aws.String("00000000-0000-0000-0000-000000000000")})
	require.ErrorContains(t, err, "ResourceNotFoundException")
}

// testLedger holds the stand-in for DynamoDB to what key holds rely on.
func (f *fixture) testLedger(t *testing.T) {
	ctx, book := t.Context(), ledger.DynamoDB{API: dynamodb.NewFromConfig(f.config()), Name: *table}
	list := func(partition string, limit int) []ledger.Row {
		rows, err := book.List(ctx, partition, limit)
		require.NoError(t, err)
		return rows
	}
	// Serials are microseconds, and these differ in length as text.
	const serial = 1_000_000_000_000_000
	at := func(serial int64, data string) ledger.Row {
		return ledger.Row{Key: ledger.Key{Partition: "c#holds#t-1", Sort: "k"}, Serial: serial, Data: data}
	}
	held := at(serial, "b")
	require.NoError(t, book.Advance(ctx, at(serial-1, "a")))
	require.NoError(t, book.Advance(ctx, held))
	require.NoError(t, book.Advance(ctx, held), "the same write again")
	require.ErrorIs(t, book.Advance(ctx, at(serial, "other")), ledger.ErrConflict)
	require.ErrorIs(t, book.Advance(ctx, at(serial-1, "b")), ledger.ErrConflict)
	require.NoError(t, book.Release(ctx, held.Key, serial-1))
	require.NoError(t, book.Release(ctx, held.Key, serial+1))
	assert.Equal(t, []ledger.Row{held}, list(held.Partition, 0))
	for range 2 {
		require.NoError(t, book.Release(ctx, held.Key, serial))
		assert.Empty(t, list(held.Partition, 0))
	}

	// More than the megabyte of one page, written out of order.
	var rows []ledger.Row
	for i := range 60 {
		rows = append(rows, ledger.Row{Key: ledger.Key{Partition: "c#holds#t-10", Sort: fmt.Sprintf("%03d", 59-i)}, Data: strings.Repeat("x", 20<<10)})
	}
	require.NoError(t, book.Put(ctx, rows))
	slices.Reverse(rows)
	assert.True(t, slices.Equal(rows, list("c#holds#t-10", 0)))
	assert.True(t, slices.Equal(rows[:25], list("c#holds#t-10", 25)))
	assert.Empty(t, list(held.Partition, 0), "a partition is not a prefix")
}
