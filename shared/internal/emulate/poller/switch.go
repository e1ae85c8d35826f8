package poller

import (
	"context"
	"sync"
)

// Switch pauses and resumes a running poller, as a mapping's Enabled setting
// does: polling stops at once, and batches already taken are finished.
// The zero value is on. A nil Switch is always on.
type Switch struct {
	mu sync.Mutex
	// resumed is non-nil while the switch is off. Turning the switch on closes it.
	resumed chan struct{}
	// active holds, for each batch under way, the function that cancels its polling.
	active map[*context.CancelFunc]bool
}

// Set turns polling on or off.
func (s *Switch) Set(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case on && s.resumed != nil:
		close(s.resumed)
		s.resumed = nil
	case !on && s.resumed == nil:
		s.resumed = make(chan struct{})
		for stopPolling := range s.active {
			(*stopPolling)()
		}
	}
}

// State returns the mapping's state in Lambda's terms: Enabled, Disabling or Disabled.
func (s *Switch) State() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.resumed == nil:
		return "Enabled"
	case len(s.active) > 0:
		return "Disabling"
	default:
		return "Disabled"
	}
}

// repeat calls batch in a loop until ctx ends, and waits while the switch is off. A pause cancels
// the context that batch receives, so batch must use it only for polling and not for the invocation.
func (s *Switch) repeat(ctx context.Context, batch func(polling context.Context)) {
	if s == nil {
		s = &Switch{}
	}
	for ctx.Err() == nil {
		if resumed := s.runBatch(ctx, batch); resumed != nil {
			select {
			case <-resumed:
			case <-ctx.Done():
			}
		}
	}
}

// runBatch runs one batch. If the switch is off, it returns a channel to wait on instead.
func (s *Switch) runBatch(ctx context.Context, batch func(polling context.Context)) (resumed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed != nil {
		return s.resumed
	}
	polling, stop := context.WithCancel(ctx)
	defer stop()
	if s.active == nil {
		s.active = map[*context.CancelFunc]bool{}
	}
	s.active[&stop] = true
	s.mu.Unlock()
	batch(polling)
	s.mu.Lock()
	delete(s.active, &stop)
	return nil
}
