package local_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

const externalStage = `
consumers:
  attached:
    handler: ./testdata/probe
    sqs:
      arn: arn:aws:sqs:eu-west-1:111122223333:theirs
  probe:
    handler: ./testdata/probe
    payload_buckets: [payloads]
    secrets:
      API_KEY: {parameter: /shop/key, local: pretend}
    subscribe:
      - topic: arn:aws:sns:eu-west-1:111122223333:events
        filter: {price: [{numeric: [">", 10]}]}
    grants:
      - actions: [sqs:SendMessage, s3:PutObject]
        resources: ["arn:aws:sqs:eu-west-1:111122223333:invoices.fifo", "arn:aws:s3:::receipts/*"]
`

func TestWhatTheStageNamesIsCreated(t *testing.T) {
	t.Parallel()
	p, err := plan.Parse("test", "test.yaml", []byte(externalStage))
	require.NoError(t, err)
	p.Archiver.Package = "./testdata/probe"
	f := &fixture{}
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Logs: f})
	require.NoError(t, err)
	defer func() { assert.NoError(t, f.Close()) }()
	ctx, queues := t.Context(), sqs.NewFromConfig(f.config())

	assert.Equal(t, "pretend", f.environment(t)["SIDING_LOCAL_SECRET_API_KEY"])
	for _, bucket := range []string{"payloads", "receipts"} {
		_, err := s3.NewFromConfig(f.config()).PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: new("k"), Body: strings.NewReader("v")})
		require.NoError(t, err, bucket)
	}
	for _, name := range []string{"theirs", "invoices.fifo"} {
		_, err := queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
		require.NoError(t, err, name)
	}

	// The probe prints its last words when it gets this message.
	for i, topic := range []string{"arn:aws:sns:eu-west-1:111122223333:events", "arn:aws:sns:us-east-1:000000000000:events"} {
		_, err := sns.NewFromConfig(f.config()).Publish(ctx, &sns.PublishInput{
			TopicArn: &topic, Message: new("crash"),
			MessageAttributes: map[string]snstypes.MessageAttributeValue{"price": {DataType: new("Number"), StringValue: new("11")}},
		})
		require.NoError(t, err)
		f.await(t, "last words", i+1)
	}
}
