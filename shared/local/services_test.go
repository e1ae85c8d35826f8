package local_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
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
