package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/settings"
)

// ErrBraked means that a consumer is in an outage, so what is sent to it would only be held.
var ErrBraked = errors.New("has its brake on")

// Brake describes a consumer whose brake is on.
type Brake struct {
	Consumer string `json:"-"`
	// Outages has at least one entry, the oldest first.
	Outages []Outage `json:"outages"`
	// Waiting estimates the held messages and those behind them. It includes any that are
	// running or in an ordinary backoff, because SQS does not tell them apart.
	Waiting int `json:"waiting"`
}

// Outage is one reason for which the brake is on.
type Outage struct {
	// Cause and CauseID are those of the failure that set the brake. Escape Cause for display.
	// If the consumer has a mask, Cause is masked whole, as the message that it may quote is not stored.
	Cause   string `json:"cause"`
	CauseID string `json:"cause_id"`
	// AllCauses is true if nothing succeeds, so that messages are held whatever their error.
	AllCauses bool `json:"all_causes"`
	// Declared is true if the handler returned Unavailable.
	Declared bool      `json:"declared"`
	Since    time.Time `json:"since"`
	// Until is when the brake runs out, if nothing releases it sooner.
	Until time.Time `json:"until"`
}

// Explain says what set the brake, in words that the cause can follow.
func (o Outage) Explain() string {
	switch {
	case o.AllCauses:
		return "every message fails, such as with"
	case o.Declared:
		return "the handler reports an outage, with"
	default:
		return "a dependency is unreachable or throttling, with"
	}
}

func newBrake(c settings.DeployedConsumer, outages []Outage, d Depths) *Brake {
	b := &Brake{Consumer: c.Name, Outages: outages, Waiting: d.InFlight + d.Retrying}
	if !c.OnBroker() && c.Queues.Retry.FIFO {
		b.Waiting += d.Backlog // a held message's group waits on the source
	}
	return b
}

// outages returns the outages for which a consumer's brake is on, the oldest first.
func (v View) outages(ctx context.Context, consumer string) (on []Outage, err error) {
	s := v.Stage
	row, err := s.ledgerOf(consumer).Brake(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the brake of %s: %w", consumer, err)
	}
	for _, c := range brake.Holding(row, s.clock.Now()) {
		if c.Began.After(row.ResumedAt) {
			on = append(on, Outage{Cause: v.maskWhole(consumer, c.Text), CauseID: c.ID, AllCauses: c.Kind == retry.Other, Declared: c.Kind == retry.Declared, Since: c.Began, Until: c.Until})
		}
	}
	return on, nil
}

// Brakes returns the brakes that are on, of one consumer or, if that is "", of all.
// After an error it still returns those that it could read.
func (v View) Brakes(ctx context.Context, consumer string) ([]*Brake, error) {
	s := v.Stage
	brakes := make([]*Brake, len(s.Consumers))
	var reads errgroup.Group
	for i, c := range s.Consumers {
		if consumer != "" && consumer != c.Name {
			continue
		}
		reads.Go(func() error {
			outages, err := v.outages(ctx, c.Name)
			if len(outages) == 0 {
				return err
			}
			depths, err := s.queueDepths(ctx, c, nil)
			if err == nil {
				brakes[i] = newBrake(c, outages, depths)
			}
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(brakes, func(b *Brake) bool { return b == nil }), err
}

// ReleaseBrake ends a consumer's outages, and reports whether its brake was on. Each held
// message runs when its wait ends, and spends an attempt if it fails.
func (s *Stage) ReleaseBrake(ctx context.Context, consumer string) (wasOn bool, err error) {
	if _, err := s.Consumer(consumer); err != nil {
		return false, err
	}
	released, err := brake.Resume(ctx, s.ledgerOf(consumer), s.clock.Now())
	if err != nil {
		return false, fmt.Errorf("release the brake of %s: %w", consumer, err)
	}
	return len(released) > 0, nil
}
