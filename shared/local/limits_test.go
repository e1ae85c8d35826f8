package local_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/local"
	"github.com/siding-dlq/siding/shared/plan"
)

func TestStackIsAsStrictAsAWS(t *testing.T) {
	t.Parallel()
	const latency = 20 * time.Millisecond
	p, err := plan.Parse("test", "test.yaml", []byte(probeStage+`
  stream:
    handler: ./testdata/probe
    batch_size: 1
    kafka: {topic: orders, brokers: [localhost:9092], auth: none, start: earliest, partitions: 1}
`))
	require.NoError(t, err)
	p.Archiver.Package = "./testdata/probe"
	f := &fixture{}
	f.Stack, err = local.Start(t.Context(), local.Options{Plan: p, Logs: f, Latency: latency, DiscardCalls: true, DynamoDBLimits: local.DynamoDBLimits{WriteUnits: 1}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	cfg := f.config()
	cfg.Credentials = credentials.NewStaticCredentialsProvider(f.environment(t)["AWS_ACCESS_KEY_ID"], "any", "")

	t.Run("DynamoDB", func(t *testing.T) {
		put := func(ctx context.Context, partition, sort string) error {
			item := row{"pk": text(partition), "sk": text(sort), "data": text(strings.Repeat("x", 300<<10))}
			_, err := dynamodb.NewFromConfig(cfg).PutItem(ctx, &dynamodb.PutItemInput{TableName: table, Item: item})
			return err
		}
		require.ErrorContains(t, put(t.Context(), "p", strings.Repeat("s", 1025)), "ValidationException")
		require.NoError(t, put(t.Context(), "p", "s"))
		require.ErrorContains(t, put(t.Context(), "p", "s"), "ProvisionedThroughputExceededException")
		assert.Equal(t, map[string]int{"p": 1}, f.Throttled())
	})
	t.Run("S3, latency and calls", func(t *testing.T) {
		for denied, want := range map[bool]string{false: "NoSuchKey", true: "AccessDenied"} {
			f.DenyListBucket("siding-test-probe", denied)
			start := time.Now()
			_, err := s3.NewFromConfig(cfg).GetObject(t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: aws.String("missing")})
			require.ErrorContains(t, err, want)
			assert.GreaterOrEqual(t, time.Since(start), latency)
		}
		assert.Empty(t, f.Calls())
	})
	t.Run("a partition reaches two processes", func(t *testing.T) {
		const function = "siding-test-stream"
		producer, err := kgo.NewClient(kgo.SeedBrokers(f.KafkaBrokers()...))
		require.NoError(t, err)
		defer producer.Close()
		for i := range 2 {
			require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: fmt.Append(nil, i)}).FirstErr())
		}
		require.Eventually(t, func() bool { return len(f.Environments(function)) == 2 }, patience, tick)
	})
}
