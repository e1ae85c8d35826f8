package local

import (
	"context"
	"encoding/json"

	"github.com/siding-dlq/siding/shared/settings"
)

// saveFailure is the on-failure destination of the stack's mappings. It writes to the failure bucket, and
// tells the archiver as EventBridge does.
func (s *Stack) saveFailure(ctx context.Context, key string, object []byte) error {
	if err := s.failures.Put(ctx, key, object); err != nil {
		return err
	}
	archiver := s.options.Plan.Archiver.Name
	event, _ := json.Marshal(map[string]string{settings.FailureKeyField: key}) // it holds only text
	if _, err := s.gateway.pools[archiver].Invoke(ctx, event); err != nil && ctx.Err() == nil {
		s.reporter(archiver)(err)
	}
	return nil
}
