package poller

import (
	"context"
	"sync"
)

// Switch pauses and resumes a running poller, as a mapping's Enabled setting
// does: polling stops at once, and batches already taken are finished.
// The zero value is on, and so is a nil one, for good.
type Switch struct {
	mu sync.Mutex
	// resumed is set while the switch is off, and closed when it is turned on.
	resumed chan struct{}
	// turns ends the polling of each batch under way.
	turns map[*context.CancelFunc]bool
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
		for stopPolling := range s.turns {
			(*stopPolling)()
		}
	}
}

// State is Lambda's word for the mapping: Enabled, Disabling or Disabled.
func (s *Switch) State() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.resumed == nil:
		return "Enabled"
	case len(s.turns) > 0:
		return "Disabling"
	default:
		return "Disabled"
	}
}

// repeat calls batch, whenever the switch is on, until ctx ends. The context
// that batch is given ends on a pause, so it is only for polling.
func (s *Switch) repeat(ctx context.Context, batch func(polling context.Context)) {
	if s == nil {
		s = &Switch{}
	}
	for ctx.Err() == nil {
		if resumed := s.turn(ctx, batch); resumed != nil {
			select {
			case <-resumed:
			case <-ctx.Done():
			}
		}
	}
}

// turn runs one batch, or returns what to wait for.
func (s *Switch) turn(ctx context.Context, batch func(polling context.Context)) (resumed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resumed != nil {
		return s.resumed
	}
	polling, stop := context.WithCancel(ctx)
	defer stop()
	if s.turns == nil {
		s.turns = map[*context.CancelFunc]bool{}
	}
	s.turns[&stop] = true
	s.mu.Unlock()
	batch(polling)
	s.mu.Lock()
	delete(s.turns, &stop)
	return nil
}
