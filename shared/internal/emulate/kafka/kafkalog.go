// Package kafka owns the local stack's embedded Kafka broker, and implements
// poller.Log for a topic on that broker or on any other.
//
// A Log commits offsets for a consumer group without joining the group, and reads every
// partition. A broker refuses such commits while the group has members.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/plan"
)

// Embedded starts a broker on a free loopback port. It keeps its data in memory,
// and takes records of up to 8 MiB, as MSK Serverless does.
func Embedded() (*kfake.Cluster, error) {
	return kfake.NewCluster(kfake.NumBrokers(1), kfake.BrokerConfigs(map[string]string{"message.max.bytes": "8388608"}))
}

// openTimeout bounds the wait for a broker, and for a new topic to get its leaders.
const openTimeout = 20 * time.Second

// Log implements poller.Log.
type Log struct {
	client       *kgo.Client
	admin        *kadm.Client
	topic, group string
}

// Open connects to plaintext brokers and creates the source's topic if it does not exist. It
// sets each partition's start offset before it returns.
func Open(ctx context.Context, brokers []string, source plan.KafkaSource) (*Log, error) {
	// FetchMaxWait is short because a partition that becomes readable is not read until the current fetch ends.
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(500*time.Millisecond))
	if err != nil {
		return nil, err
	}
	l := &Log{client, kadm.NewClient(client), source.Topic, source.GroupID}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if err := l.open(ctx, source); err != nil {
		l.Close()
		return nil, fmt.Errorf("open topic %s on %v: %w", source.Topic, brokers, err)
	}
	return l, nil
}

func (l *Log) open(ctx context.Context, source plan.KafkaSource) error {
	if err := l.client.Ping(ctx); err != nil {
		return err
	}
	const defaultReplication = -1
	_, err := l.admin.CreateTopic(ctx, int32(source.Partitions), defaultReplication, nil, l.topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	starts, err := l.starts(ctx, source.Start)
	for kerr.IsRetriable(err) && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
		starts, err = l.starts(ctx, source.Start)
	}
	if err != nil {
		return err
	}
	committed, err := l.admin.FetchOffsets(ctx, l.group)
	if err = errors.Join(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	from := map[int32]kgo.Offset{}
	for partition, start := range starts[l.topic] {
		if c, ok := committed.Lookup(l.topic, partition); ok && c.At >= 0 {
			start.Offset = c.At
		}
		from[partition] = kgo.NewOffset().At(start.Offset)
	}
	l.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{l.topic: from})
	return nil
}

func (l *Log) starts(ctx context.Context, start plan.KafkaStart) (offsets kadm.ListedOffsets, err error) {
	switch {
	case !start.At.IsZero():
		offsets, err = l.admin.ListOffsetsAfterMilli(ctx, start.At.UnixMilli(), l.topic)
	case start.Latest:
		offsets, err = l.admin.ListEndOffsets(ctx, l.topic)
	default:
		offsets, err = l.admin.ListStartOffsets(ctx, l.topic)
	}
	return offsets, errors.Join(err, offsets.Error())
}

// Close ends the connections.
func (l *Log) Close() { l.client.Close() }

// Fetch implements poller.Log.
func (l *Log) Fetch(ctx context.Context, wait time.Duration) (records []poller.Record, err error) {
	// The timeout must not be zero. If the context has already ended, the client returns no records, not even buffered ones.
	ctx, cancel := context.WithTimeout(ctx, max(wait, time.Millisecond))
	defer cancel()
	fetches := l.client.PollFetches(ctx)
	fetches.EachError(func(_ string, _ int32, failure error) {
		if !errors.Is(failure, ctx.Err()) {
			err = errors.Join(err, failure)
		}
	})
	for r := range fetches.RecordsAll() {
		record := poller.Record{
			Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value,
			Timestamp: r.Timestamp.UnixMilli(), LogAppendTime: r.Attrs.TimestampType() == 1,
		}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, poller.Header(h))
		}
		records = append(records, record)
	}
	return records, err
}

// Commit implements poller.Log.
func (l *Log) Commit(ctx context.Context, next map[int32]int64) error {
	var offsets kadm.Offsets
	for partition, offset := range next {
		offsets.AddOffset(l.topic, partition, offset, -1)
	}
	return l.admin.CommitAllOffsets(ctx, l.group, offsets)
}
