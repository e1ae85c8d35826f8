package memstack

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/awsdeps"
	"github.com/siding-dlq/siding/shared/internal/lambdas/archiver"
	"github.com/siding-dlq/siding/shared/settings"
)

// saveFailure is the on-failure destination of the stage's mappings.
func (s *Stage) saveFailure(_ context.Context, key string, object []byte) error {
	s.Failures.mu.Lock()
	defer s.Failures.mu.Unlock()
	s.Failures.objects[key] = object
	return nil
}

func (r *Consumer) functionARN() string {
	return "arn:aws:lambda:us-east-1:000000000000:function:" + r.plan.Function.Name
}

// archiverSandbox returns a new sandbox of the archiver.
func (s *Stage) archiverSandbox() *Sandbox {
	return &Sandbox{stage: s, function: s.Plan.Archiver, start: func(deps awsdeps.Deps) Program {
		a := archiver.New(s.Plan.ArchiverSettings(s.locations), deps)
		a.Failures, a.Consumers = s.Failures, s.deployed
		return a
	}}
}

// deployed returns the consumers' entries in the manifest.
func (s *Stage) deployed(context.Context) ([]settings.DeployedConsumer, error) {
	parameters, all := s.Plan.Parameters(s.locations), make([]settings.DeployedConsumer, len(s.consumers))
	for i, c := range s.consumers {
		if err := json.Unmarshal([]byte(parameters[settings.ConsumerParameter(s.Plan.Stage, c.plan.Name)]), &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// ImportFailures tells the archiver of each object in the failure bucket, and returns how many there were.
// Drain calls it. An object that is not imported stays for the next call.
func (s *Stage) ImportFailures(ctx context.Context) int {
	keys := slices.Sorted(maps.Keys(s.Failures.Objects("")))
	for _, key := range keys {
		event, _ := json.Marshal(map[string]string{settings.FailureKeyField: key}) // it holds only text
		_, _ = s.archiverSandbox().Invoke(ctx, event)
	}
	return len(keys)
}
