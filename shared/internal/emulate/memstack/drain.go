package memstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// maxRounds stops a Drain that would otherwise run for ever.
	maxRounds = 1_000_000
	// brokerBackoff is how soon Lambda retries a broker's failed batch.
	brokerBackoff = time.Second
)

// Drain runs the given pollers, one invocation at a time, until nothing is pending. If none are given, it
// runs a poller for every mapping. When no message is due yet, it moves the clock forward to the next one.
func (s *Stage) Drain(ctx context.Context, pollers ...Poller) error {
	return s.RunFor(ctx, 1<<62, pollers...)
}

// RunFor is like Drain, but it moves the clock by no more than limit.
func (s *Stage) RunFor(ctx context.Context, limit time.Duration, pollers ...Poller) error {
	if len(pollers) == 0 {
		for _, r := range s.consumers {
			pollers = append(pollers, r.pollers()...)
		}
	}
	end := s.Now().Add(limit)
	for range maxRounds {
		busy, stalled, err := s.round(ctx, pollers)
		if err != nil {
			return err
		}
		if busy {
			continue
		}
		next, pending := s.SQS.NextChange()
		if retry := s.Now().Add(brokerBackoff); stalled && (!pending || retry.Before(next)) {
			next, pending = retry, true
		}
		if !pending || next.After(end) {
			return nil
		}
		s.Advance(next.Sub(s.Now()))
	}
	return fmt.Errorf("messages are still pending after %d rounds", maxRounds)
}

// round steps each poller twice, because a receive that finds nothing may still have
// moved a message to a DLQ. It reports stalled if a broker's batch was not acknowledged.
func (s *Stage) round(ctx context.Context, pollers []Poller) (busy, stalled bool, err error) {
	for _, p := range slices.Concat(pollers, pollers) {
		queue, isQueue := p.(poller.SQS)
		if isQueue {
			if _, ready := s.SQS.Contents(settings.QueueNameOf(queue.QueueARN)); !ready {
				continue
			}
		}
		before := s.backlog()
		delivered, err := p.Step(ctx)
		saved := !isQueue && s.ImportFailures(ctx) > 0
		switch {
		case saved && s.backlog() < before:
			busy = true
		case errors.Is(err, poller.ErrTooLarge):
			s.mu.Lock()
			s.skipped, busy = append(s.skipped, err), true
			s.mu.Unlock()
		case err != nil && !errors.Is(err, poller.ErrInvoke):
			return false, false, err
		case !isQueue && delivered > 0 && s.backlog() == before:
			stalled = true
		case delivered > 0:
			busy = true
		}
	}
	return busy, stalled, nil
}

// Skipped returns an error for each broker record that was too large for an event. Like
// Lambda, Drain skips such a record and makes no letter for it.
func (s *Stage) Skipped() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.skipped)
}

func (s *Stage) backlog() (n int) {
	for _, r := range s.consumers {
		n += r.Backlog()
	}
	return n
}
