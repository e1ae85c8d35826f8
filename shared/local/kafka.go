package local

import (
	"context"
	"fmt"
	"strings"
	"time"

	fakekafka "github.com/siding-dlq/siding/shared/internal/emulate/kafka"
	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/plan"
	"github.com/siding-dlq/siding/shared/settings"
)

// KafkaBrokers returns the addresses of the stack's plaintext brokers. It returns none if
// the stack has no Kafka consumer and Options.KafkaBrokers was empty.
func (s *Stack) KafkaBrokers() []string { return s.options.KafkaBrokers }

// openKafka creates the consumer's topic. It first starts the embedded broker if
// the stack has none.
func (s *Stack) openKafka(ctx context.Context, c plan.Consumer) error {
	if c.Kafka == nil {
		return nil
	}
	s.locations.Kafka = s.locateTopic
	if len(s.options.KafkaBrokers) == 0 {
		cluster, err := fakekafka.Embedded()
		if err != nil {
			return fmt.Errorf("start a Kafka broker: %w", err)
		}
		s.onClose(cluster.Close)
		s.options.KafkaBrokers = cluster.ListenAddrs()
	}
	return s.addKafkaMapping(ctx, c.Function.Name, *c.Kafka, nil)
}

// openWatcher adds the watcher's mappings, once the consumers have created their topics.
func (s *Stack) openWatcher(ctx context.Context, w *plan.Watcher) error {
	if w == nil {
		return nil
	}
	for _, t := range w.Topics {
		if err := s.addKafkaMapping(ctx, w.Function.Name, t.KafkaSource, s.saveFailure); err != nil {
			return err
		}
	}
	return nil
}

// addKafkaMapping feeds a topic to a function. The on-failure destination may be nil.
func (s *Stack) addKafkaMapping(ctx context.Context, function string, source plan.KafkaSource, destination func(context.Context, string, []byte) error) error {
	log, err := fakekafka.Open(ctx, s.options.KafkaBrokers, source)
	if err != nil {
		return err
	}
	s.onClose(log.Close)
	m := s.addMapping(function, mappings.Config{Topics: []string{source.Topic}}, poller.Mapping(source.Mapping))
	invoke := func(ctx context.Context, event []byte) ([]byte, error) {
		return s.gateway.pools[function].InvokeInTurn(ctx, event)
	}
	p := &poller.Kafka{
		Log: log, Topic: source.Topic, BootstrapServers: strings.Join(s.options.KafkaBrokers, ","),
		Mapping: poller.Mapping(source.Mapping), Provisioned: source.Provisioned != nil,
		Invoke: m.Observe(invoke), OnError: m.onError, Switch: &m.Switch,
		Destination: destination, FunctionARN: m.FunctionArn, Now: time.Now,
	}
	m.poll = p.Run
	return nil
}

// locateTopic returns a topic's location on the stack's brokers, ignoring the cluster that the
// stage names. Events carry the same broker addresses, so a producer can compute a record's ID.
func (s *Stack) locateTopic(source plan.KafkaSource) settings.KafkaTopic {
	return settings.KafkaTopic{Topic: source.Topic, GroupID: source.GroupID, Brokers: s.options.KafkaBrokers, Auth: settings.KafkaNone}
}
