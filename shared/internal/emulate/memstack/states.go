package memstack

import (
	"slices"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/plan"
)

// Mappings returns the event source mappings of the consumers that were added, as
// Lambda's API shows them. Drain leaves out those that are disabled when it starts.
func (s *Stage) Mappings() *mappings.Server {
	for _, r := range s.consumers {
		r.pollers() // creates the mappings that do not exist yet
	}
	return s.mappings
}

func (r *Consumer) queueMapping(q plan.ConsumerQueue) *mappings.Mapping {
	return r.mappingOf(q.Reader, mappings.Config{EventSourceArn: fakesqs.ARN(q.Name), BatchSize: q.Mapping.BatchSize})
}

// mappingOf returns the function's mapping on a source, and creates it the first time.
func (s *Stage) mappingOf(function string, source mappings.Config) *mappings.Mapping {
	s.mappingsMu.Lock()
	defer s.mappingsMu.Unlock()
	existing := s.mappings.Of(function)
	if at := slices.IndexFunc(existing, func(m *mappings.Mapping) bool { return m.EventSourceArn == source.EventSourceArn }); at >= 0 {
		return existing[at]
	}
	source.FunctionArn = "arn:aws:lambda:" + fakesqs.Region + ":" + fakesqs.Account + ":function:" + function
	return s.mappings.Add(source)
}

func isOn(m *mappings.Mapping) bool { return m.Switch.State() == mappings.Enabled }
