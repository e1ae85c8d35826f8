package conformance_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/emulate/shards"
	"github.com/siding-dlq/siding/shared/internal/source/registry"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/kinesis"
	"github.com/siding-dlq/siding/shared/settings"
)

var clicks = settings.Stream{Source: message.Kinesis, ARN: "arn:aws:kinesis:us-east-1:000000000000:stream/clicks", MaxAge: time.Hour}

func configOf(endpoint string) aws.Config {
	return aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
}

// The publisher and the poller must work with our own Kinesis and with one that others wrote.
func TestAKeyStaysInOrderFromThePublisherThroughASplitAndAMerge(t *testing.T) {
	t.Run("in memory", func(t *testing.T) {
		stream := shards.New(message.Kinesis, 1, time.Now)
		server := httptest.NewServer(shards.Kinesis{"clicks": stream})
		defer server.Close()
		testResharding(t, configOf(server.URL), stream)
	})
	t.Run("kinesalite", func(t *testing.T) {
		cfg := configOf(startLite(t, "kinesalite", "-e",
			`require("kinesalite")({createStreamMs: 0, updateStreamMs: 0}).listen(+process.argv[1], "127.0.0.1", () => console.log("listening"))`))
		client := sdk.NewFromConfig(cfg)
		_, err := client.CreateStream(t.Context(), &sdk.CreateStreamInput{StreamName: new("clicks"), ShardCount: aws.Int32(1)})
		require.NoError(t, err)
		testResharding(t, cfg, remoteShards{client})
	})
}

func testResharding(t *testing.T, cfg aws.Config, stream poller.Shards) {
	ctx, client, name := t.Context(), sdk.NewFromConfig(cfg), new("clicks")
	p := publisher.New(cfg, settings.Targets{ByName: map[string]settings.Target{"c": {Stream: &clicks}}}, kinesis.Driver)
	sent, got, count := map[string][]string{}, map[string][]string{}, 0
	// send waits until the stream has so many shards, and then publishes.
	send := func(shards int) {
		require.Eventually(t, func() bool {
			listed, err := stream.List(ctx)
			return err == nil && len(listed) == shards
		}, time.Minute, 10*time.Millisecond)
		messages := make([]publisher.Message, 12)
		for i := range messages {
			messages[i] = publisher.Message{Key: fmt.Sprint("键", i%4), Body: fmt.Sprint("\xff", shards, i)}
		}
		results, err := p.PublishBatch(ctx, "c", messages)
		require.NoError(t, err)
		for i, m := range messages {
			require.NoError(t, results[i].Err)
			sent[m.Key] = append(sent[m.Key], results[i].ID+m.Body)
		}
	}
	send(1)
	_, err := client.SplitShard(ctx, &sdk.SplitShardInput{StreamName: name, ShardToSplit: new("shardId-000000000000"), NewStartingHashKey: new("170141183460469231731687303715884105728")})
	require.NoError(t, err)
	send(3)
	_, err = client.MergeShards(ctx, &sdk.MergeShardsInput{StreamName: name, ShardToMerge: new("shardId-000000000001"), AdjacentShardToMerge: new("shardId-000000000002")})
	require.NoError(t, err)
	send(4)

	mapping := poller.Stream{Stream: clicks, Shards: stream, Checkpoints: new(poller.Checkpoints), Mapping: poller.Mapping{BatchSize: 5}, Now: time.Now}
	mapping.Invoke = func(_ context.Context, event []byte) ([]byte, error) {
		messages, err := registry.Messages(event)
		for _, m := range messages {
			got[m.Key], count = append(got[m.Key], m.ID+m.Body), count+1
		}
		return nil, err
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := mapping.Step(ctx)
		require.NoError(c, err)
		require.GreaterOrEqual(c, count, 36)
	}, time.Minute, time.Millisecond)
	assert.Equal(t, sent, got)
}

// remoteShards reads the stream clicks through Kinesis's API.
type remoteShards struct{ client *sdk.Client }

func (r remoteShards) List(ctx context.Context) (all []poller.Shard, _ error) {
	out, err := r.client.ListShards(ctx, &sdk.ListShardsInput{StreamName: new("clicks")})
	if err != nil {
		return nil, err
	}
	for _, s := range out.Shards {
		shard := poller.Shard{ID: *s.ShardId}
		for _, parent := range []*string{s.ParentShardId, s.AdjacentParentShardId} {
			if parent != nil {
				shard.Parents = append(shard.Parents, *parent)
			}
		}
		all = append(all, shard)
	}
	return all, nil
}

func (r remoteShards) Read(ctx context.Context, shard, after string, limit int) (records []poller.StreamRecord, ended bool, _ error) {
	in := &sdk.GetShardIteratorInput{StreamName: new("clicks"), ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	if after != "" {
		in.ShardIteratorType, in.StartingSequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, &after
	}
	iterator, err := r.client.GetShardIterator(ctx, in)
	if err != nil {
		return nil, false, err
	}
	out, err := r.client.GetRecords(ctx, &sdk.GetRecordsInput{ShardIterator: iterator.ShardIterator, Limit: new(int32(limit))})
	if err != nil {
		return nil, false, err
	}
	for _, r := range out.Records {
		records = append(records, poller.StreamRecord{Sequence: *r.SequenceNumber, Arrived: *r.ApproximateArrivalTimestamp, Key: *r.PartitionKey, Data: r.Data})
	}
	return records, len(records) == 0 && out.NextShardIterator == nil, nil
}
