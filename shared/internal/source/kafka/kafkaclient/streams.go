package kafkaclient

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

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
