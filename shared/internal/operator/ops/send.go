package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/publisher/deployed"
	"github.com/siding-dlq/siding/shared/publisher/kafka"
	"github.com/siding-dlq/siding/shared/publisher/rabbitmq"
	"github.com/siding-dlq/siding/shared/settings"
)

// Outgoing is a message to send.
type Outgoing = publisher.Message

// Destination returns the consumer or the topic of that name, as a publisher sees it.
func (s *Stage) Destination(ctx context.Context, name string) (settings.Target, error) {
	if c, err := s.Consumer(name); err == nil {
		return c.Target(), nil
	}
	all, err := deployed.Targets(ctx, s.aws, s.Name)
	target, found := all.ByName[name]
	if err == nil && !found {
		err = fmt.Errorf("%w %q: stage %s has %s", ErrUnknownConsumer, name, s.Name, strings.Join(slices.Sorted(maps.Keys(all.ByName)), ", "))
	}
	return target, err
}

// Send publishes messages to a consumer's source or to a topic, as
// [publisher.Publisher.PublishBatch] does.
func (s *Stage) Send(ctx context.Context, to string, messages []Outgoing) ([]publisher.Result, error) {
	target, err := s.Destination(ctx, to)
	if err != nil {
		return nil, err
	}
	targets := settings.Targets{Stage: s.Name, Bucket: s.Bucket, ByName: map[string]settings.Target{to: target}}
	p := publisher.New(s.aws, targets, kafka.Driver, rabbitmq.Driver)
	defer p.Close()
	return p.PublishBatch(ctx, to, messages)
}
