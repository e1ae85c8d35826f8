// Package kafkaclient connects to a consumer's topic. It takes the topic's settings from the stage's
// manifest, and signs in as Lambda's poller does.
package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	msk "github.com/aws/aws-sdk-go-v2/service/kafka"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Client produces to its topic by default, and partitions keys as Kafka's own
// producer does. Close it when done.
type Client struct {
	*kgo.Client
	topic   settings.KafkaTopic
	cluster kafka.Cluster
}

// Connect returns once a broker has accepted the credentials. ctx limits only the connecting. cfg is
// used for MSK's broker list, for secrets and for IAM.
func Connect(ctx context.Context, cfg aws.Config, topic settings.KafkaTopic, more ...kgo.Opt) (*Client, error) {
	brokers, encrypted := topic.Brokers, topic.Auth != settings.KafkaNone || topic.RootCAARN != ""
	if len(brokers) == 0 {
		var err error
		if brokers, encrypted, err = mskBrokers(ctx, cfg, topic); err != nil {
			return nil, fmt.Errorf("find the brokers of %s: %w", topic.ClusterARN, err)
		}
	}
	options := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic.Topic)}
	if encrypted {
		security, err := signIn(ctx, cfg, topic)
		if err != nil {
			return nil, err
		}
		options = append(options, security...)
	}
	client, err := kgo.NewClient(append(options, more...)...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("connect to Kafka at %s with auth %s: %w", strings.Join(brokers, ","), topic.Auth, err)
	}
	return &Client{client, topic, kafka.ClusterOf(topic.ClusterARN, strings.Join(topic.Brokers, ","))}, nil
}

// mskBrokers returns the cluster's addresses inside its VPC, for the topic's way of signing in.
func mskBrokers(ctx context.Context, cfg aws.Config, topic settings.KafkaTopic) (brokers []string, encrypted bool, err error) {
	out, err := msk.NewFromConfig(cfg).GetBootstrapBrokers(ctx, &msk.GetBootstrapBrokersInput{ClusterArn: &topic.ClusterARN})
	if err != nil {
		return nil, false, err
	}
	list := aws.ToString(map[settings.KafkaAuth]*string{
		settings.KafkaIAM:      out.BootstrapBrokerStringSaslIam,
		settings.KafkaScram512: out.BootstrapBrokerStringSaslScram,
		settings.KafkaMTLS:     out.BootstrapBrokerStringTls,
		settings.KafkaNone:     out.BootstrapBrokerStringTls,
	}[topic.Auth])
	if encrypted = list != ""; !encrypted && topic.Auth == settings.KafkaNone {
		list = aws.ToString(out.BootstrapBrokerString)
	}
	if list == "" {
		return nil, false, fmt.Errorf("the cluster does not offer auth %s", topic.Auth)
	}
	return strings.Split(list, ","), encrypted, nil
}

// RecordOf returns the record for a message. An empty body becomes an empty value and not a null
// one, since a null value deletes its key from a compacted topic.
func RecordOf(key, body string, headers message.Attributes) kgo.Record {
	r := *kgo.KeyStringRecord(key, body) // this copies neither string
	if key == "" {
		r.Key = nil
	}
	if body == "" {
		r.Value = []byte{}
	}
	for _, a := range headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: a.Name, Value: []byte(a.Value)})
	}
	return r
}

// MessageID returns the ID that a handler will see for a record that was produced. If the broker
// replaces the timestamp (LogAppendTime), the handler's ID differs in its final checksum.
func (c *Client) MessageID(r *kgo.Record) string {
	return c.cluster.ID(kafka.Identity{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
	})
}

// Lag returns how many offsets the group has yet to commit. If a partition has no commit, all its
// records count, although a group that starts later will skip some of them.
func (c *Client) Lag(ctx context.Context) (int64, error) {
	admin, topic := kadm.NewClient(c.Client), c.topic.Topic
	// Read before the end offsets, so that a commit made meanwhile cannot be past them.
	committed, err := admin.FetchOffsets(ctx, c.topic.GroupID)
	if err = errors.Join(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, fmt.Errorf("read the offsets of group %s: %w", c.topic.GroupID, err)
	}
	starts, startsErr := admin.ListStartOffsets(ctx, topic)
	ends, endsErr := admin.ListEndOffsets(ctx, topic)
	if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return 0, fmt.Errorf("read the offsets of topic %s: %w", topic, err)
	}
	var lag int64
	for partition, end := range ends[topic] {
		lag += max(end.Offset-max(starts[topic][partition].Offset, committed[topic][partition].At), 0)
	}
	return lag, nil
}

// Streams returns the topic's partitions as Lambda's events name them, such as "orders-3".
func (c *Client) Streams(ctx context.Context) (streams []string, err error) {
	topics, err := kadm.NewClient(c.Client).ListTopics(ctx, c.topic.Topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return nil, fmt.Errorf("list the partitions of topic %s: %w", c.topic.Topic, err)
	}
	for partition := range topics[c.topic.Topic].Partitions {
		streams = append(streams, fmt.Sprint(c.topic.Topic, "-", partition))
	}
	return streams, nil
}
