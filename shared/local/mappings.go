package local

import (
	"context"
	"net/http"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
)

// Mappings are a stack's event source mappings.
type Mappings struct{ server *mappings.Server }

// Mappings returns the stack's event source mappings.
func (s *Stack) Mappings() *Mappings { return &Mappings{s.gateway.mappings} }

// Of returns the mappings of the function with this name.
func (m *Mappings) Of(function string) (found []Mapping) {
	for _, mapping := range m.server.Of(function) {
		found = append(found, mapping)
	}
	return found
}

// SetTransitionTime makes each later pause or resume last this long.
func (m *Mappings) SetTransitionTime(d time.Duration) { m.server.SetTransitionTime(d) }

// Mapping is an event source mapping.
type Mapping interface {
	Status() MappingStatus
	// Report overrides the reported status with the non-empty fields of s. It does not affect polling.
	Report(s MappingStatus)
	// Disable stops the mapping, as Lambda sometimes does on its own.
	Disable(reason string)
	// Deploy enables the mapping, as CloudFormation does. The mapping reports the state Updating for the given time.
	Deploy(takes time.Duration)
}

// MappingStatus is a mapping's state, the reason for it, and its last result.
type MappingStatus = mappings.Status

// feed is a mapping with the poller that feeds its function.
type feed struct {
	*mappings.Mapping
	function string
	// These two are for the poller's Invoke and OnError.
	invoke  poller.Function
	onError func(error)
	// poll is the poller's Run method. concurrency is the most invocations that it makes at once.
	poll        func(context.Context)
	concurrency int
}

func (g *gateway) arn(service, resource string) string {
	return "arn:aws:" + service + ":" + g.region + ":" + g.account + ":" + resource
}

// addMapping adds a mapping from source to a function. By default the mapping runs one batch
// at a time. The caller must set the returned feed's poll field.
func (s *Stack) addMapping(function string, source mappings.Config, batching poller.Mapping) *feed {
	g := s.gateway
	source.FunctionArn = g.arn(serviceLambda, "function:"+function)
	source.BatchSize, source.MaximumBatchingWindowInSeconds = batching.BatchSize, int(batching.Window.Seconds())
	f := &feed{
		Mapping: g.mappings.Add(source), function: function, onError: s.reporter(function), concurrency: 1,
		invoke: func(ctx context.Context, event []byte) ([]byte, error) { return g.pools[function].Invoke(ctx, event) },
	}
	s.feeds = append(s.feeds, f)
	return f
}

func (s *Stack) addQueueMapping(function string, p poller.SQS) {
	f := s.addMapping(function, mappings.Config{EventSourceArn: p.QueueARN}, p.Mapping)
	p.Invoke, p.OnError, p.Switch = f.invoke, f.onError, &f.Switch
	if s.debugs(function) {
		p.Invoke = s.releaseOnFailure(p.Invoke, p.QueueURL)
	}
	f.poll, f.concurrency = p.Run, p.Mapping.Concurrency()
}

// lambda serves the part of Lambda's API that the stack has.
func (g *gateway) lambda(w http.ResponseWriter, r *http.Request) {
	if action, _ := mappings.Request(r); action != "" {
		g.mappings.ServeHTTP(w, r)
		return
	}
	g.invoke(w, r)
}
