package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

// Outgoing is a message to send.
type Outgoing = publisher.Message

// Destination returns the consumer or topic with the given name.
func (s *Stage) Destination(name string) (settings.Target, error) {
	target, found := s.Targets.ByName[name]
	if !found {
		return target, fmt.Errorf("%w %q: stage %s has %s", ErrUnknownConsumer, name, s.Name, Join(slices.Sorted(maps.Keys(s.Targets.ByName))))
	}
	return target, s.refuseAdopted(name)
}

// Send publishes messages to a consumer's source or to a topic, as
// [publisher.Publisher.PublishBatch] does.
func (s *Stage) Send(ctx context.Context, to string, messages []Outgoing) ([]publisher.Result, error) {
	target, err := s.Destination(to)
	if err != nil {
		return nil, err
	}
	var drivers []publisher.Driver
	if driver := brokers[target.Source()].driver; driver != nil {
		drivers = append(drivers, driver)
	}
	p := publisher.New(s.aws, s.Targets, drivers...)
	defer p.Close()
	return p.PublishBatch(ctx, to, messages)
}
