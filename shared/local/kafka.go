package local

import (
	"context"
	"fmt"
	"strings"

	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// KafkaBrokers returns the addresses of the stack's plaintext brokers. There
// are none unless it has a Kafka consumer or was given some.
func (s *Stack) KafkaBrokers() []string { return s.options.KafkaBrokers }

// openKafka creates the consumer's topic. It first starts the embedded broker if
// the stack has none.
func (s *Stack) openKafka(ctx context.Context, c plan.Consumer) error {
	if c.Kafka == nil {
		return nil
	}
	source := *c.Kafka
	s.locations.Kafka = s.locateTopic
	if len(s.options.KafkaBrokers) == 0 {
		cluster, err := fakekafka.Embedded()
		if err != nil {
			return fmt.Errorf("start a Kafka broker: %w", err)
		}
		s.onClose(cluster.Close)
		s.options.KafkaBrokers = cluster.ListenAddrs()
	}
	log, err := fakekafka.Open(ctx, s.options.KafkaBrokers, source)
	if err != nil {
		return err
	}
	s.onClose(log.Close)
	m := s.addMapping(c.Function.Name, mappings.Config{Topics: []string{source.Topic}}, poller.Mapping(source.Mapping))
	invoke := func(ctx context.Context, event []byte) ([]byte, error) {
		return s.gateway.pools[c.Function.Name].InvokeInTurn(ctx, event)
	}
	p := &poller.Kafka{
		Log: log, Topic: source.Topic, BootstrapServers: strings.Join(s.options.KafkaBrokers, ","),
		Mapping: poller.Mapping(source.Mapping), Provisioned: source.Provisioned != nil,
		Invoke: m.Observe(invoke), OnError: m.onError, Switch: &m.Switch,
	}
	m.poll = p.Run
	return nil
}

// locateTopic puts a topic on the stack's brokers, wherever the stage says it is. The
// addresses match those in the events, so a producer can compute a record's ID.
func (s *Stack) locateTopic(source plan.KafkaSource) settings.KafkaTopic {
	return settings.KafkaTopic{Topic: source.Topic, GroupID: source.GroupID, Brokers: s.options.KafkaBrokers, Auth: settings.KafkaNone}
}
