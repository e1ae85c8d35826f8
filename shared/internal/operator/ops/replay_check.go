package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/settings"
)

// ErrNoMapping means that nothing reads a consumer's retry queue, or an adopted DLQ.
var ErrNoMapping = errors.New("has no mapping")

// checkReading fails with ErrNoMapping or ErrPaused if a replay's letters would wait unread.
func (s *Stage) checkReading(ctx context.Context, consumer string) error {
	if s.IsFolder() {
		return nil // the replay reads the DLQ itself
	}
	c, err := s.Consumer(consumer)
	if err != nil {
		return err
	}
	mappings, err := s.mappings(ctx, c)
	if err != nil {
		return err
	}
	watched, queue := c.Queues.Retry.ARN, "retry queue, so it would not run a replay"
	if c.Adopted {
		watched, queue = c.Queues.DLQ.ARN, "DLQ, so a letter that came back would not be seen"
	}
	readsWatched := func(m Mapping) bool {
		return m.Source == settings.QueueNameOf(watched) && m.UUID != "" && m.State != "Deleting"
	}
	if !slices.ContainsFunc(mappings, readsWatched) {
		return fmt.Errorf("%s %w for its %s: check the stack for a failed deploy or for drift", c.Name, ErrNoMapping, queue)
	}
	if !c.Adopted && slices.ContainsFunc(mappings, func(m Mapping) bool { return readsWatched(m) && m.isOff() }) {
		return fmt.Errorf("%s %w, so it would not run a replay: run `siding resume %s --stage %s` first", c.Name, ErrPaused, c.Name, s.Name)
	}
	return nil
}
