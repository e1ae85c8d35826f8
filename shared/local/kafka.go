package local

import (
	"context"
	"fmt"
	"strings"

	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// KafkaBrokers returns the addresses of the stack's plaintext brokers. There
// are none unless it has a Kafka consumer or was given some.
func (s *Stack) KafkaBrokers() []string { return s.brokers }

// openTopic creates a source's topic, and first the broker if there is none.
func (s *Stack) openTopic(ctx context.Context, source plan.KafkaSource) (*feed, error) {
	if len(s.brokers) == 0 {
		cluster, err := fakekafka.Embedded()
		if err != nil {
			return nil, fmt.Errorf("start a Kafka broker: %w", err)
		}
		s.onClose(cluster.Close)
		s.brokers = cluster.ListenAddrs()
	}
	log, err := fakekafka.Open(ctx, s.brokers, source)
	if err != nil {
		return nil, err
	}
	s.onClose(log.Close)
	k := &poller.Kafka{
		Log: log, Topic: source.Topic, BootstrapServers: strings.Join(s.brokers, ","),
		Mapping: poller.Mapping(source.Mapping), Provisioned: source.Provisioned != nil,
	}
	return &feed{mapping: k.Mapping, topics: []string{k.Topic}, run: func(ctx context.Context, w wiring) {
		k.Invoke, k.OnError, k.Switch = w.invoke, w.onError, w.power
		k.Run(ctx)
	}}, nil
}

// locateTopic puts every topic on the stack's brokers, wherever the stage says
// it is. It names them as the events do, so that a producer can tell a record's ID.
func (s *Stack) locateTopic(source plan.KafkaSource) settings.KafkaTopic {
	return settings.KafkaTopic{Topic: source.Topic, GroupID: source.GroupID, Brokers: s.brokers, Auth: settings.KafkaNone}
}
