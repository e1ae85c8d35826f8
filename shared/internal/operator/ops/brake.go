package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// Brake describes a consumer that holds messages.
type Brake struct {
	Consumer string `json:"-"`
	// Outages has at least one entry, the oldest first.
	Outages []Outage `json:"outages"`
	// Waiting estimates the held messages and those behind them. It includes any that are
	// running or in an ordinary backoff, because SQS does not tell them apart.
	Waiting int `json:"waiting"`
}

// Outage is one cause for which messages are held.
type Outage struct {
	// Cause must be escaped for display. If the consumer has a mask, all of Cause is masked, because it may quote a
	// message that is not stored.
	Cause   string `json:"cause"`
	CauseID string `json:"cause_id"`
	// AllCauses is true if the messages are held only because nothing succeeds.
	AllCauses bool `json:"all_causes"`
	// Declared is true if the handler returned Unavailable.
	Declared bool      `json:"declared"`
	Since    time.Time `json:"since"`
	// Until is when the oldest held messages start to become letters.
	Until time.Time `json:"until"`
	// BlocksOthers is true if other messages wait behind the held ones.
	BlocksOthers bool `json:"blocks_others,omitempty"`
	// OncePaused is true if consumer.Once keeps the messages from running. EndHolding does not end that.
	OncePaused bool `json:"once_paused,omitempty"`
}

// Explain says why the messages are held. The caller appends the cause to the result.
func (o Outage) Explain() string {
	switch {
	case o.AllCauses:
		return "every message fails, with"
	case o.Declared:
		return "the handler reports an outage, with"
	default:
		return "a dependency is failing, with"
	}
}

// Deadline says when the held messages become letters.
func (o Outage) Deadline(clock func(time.Time) string) string {
	if o.Until.After(time.Now()) {
		return fmt.Sprintf("They start to become letters at %s.", clock(o.Until))
	}
	return fmt.Sprintf("They started to become letters at %s. Letters need a replay.", clock(o.Until))
}

// Headline says that the consumer holds messages. It is possible that no message is waiting. That is because a cause is shown
// until its last held message is overdue, and the cause may recover before then.
func (b Brake) Headline() string {
	if b.Waiting == 0 {
		return b.Consumer + " was holding messages a moment ago, but SQS shows none waiting."
	}
	return b.Consumer + " is holding messages."
}

// Explain returns the sentence that follows the Headline.
func (b Brake) Explain(number func(int) string) string {
	if b.Waiting == 0 {
		return "If the cause has ended, this clears by itself."
	}
	return fmt.Sprintf("About %s waiting; held messages spend no attempts and are not letters.", number(b.Waiting))
}

// BlocksOthers reports whether other messages wait behind any of the held ones.
func (b Brake) BlocksOthers() bool {
	return slices.ContainsFunc(b.Outages, func(o Outage) bool { return o.BlocksOthers })
}

// OncePaused reports whether consumer.Once keeps any of the messages from running.
func (b Brake) OncePaused() bool {
	return slices.ContainsFunc(b.Outages, func(o Outage) bool { return o.OncePaused })
}

// CanEnd reports whether EndHolding would end the holding of any message.
func (b Brake) CanEnd() bool {
	return slices.ContainsFunc(b.Outages, func(o Outage) bool { return !o.OncePaused })
}

func newBrake(c settings.DeployedConsumer, outages []Outage, d Depths) *Brake {
	b := &Brake{Consumer: c.Name, Outages: outages, Waiting: d.InFlight + d.Retrying}
	if !c.OnBroker() && c.Queues.Retry.FIFO {
		b.Waiting += d.Backlog // a held message's group waits on the source
	}
	return b
}

// outages returns the causes for which a consumer holds messages, the oldest first.
func (v View) outages(ctx context.Context, consumer string) (on []Outage, err error) {
	s := v.Stage
	row, err := s.ledgerOf(consumer).Brake(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the brake of %s: %w", consumer, err)
	}
	for _, c := range brake.Holding(row, s.clock.Now()) {
		on = append(on, Outage{
			Cause: v.maskWhole(consumer, c.Text), CauseID: c.ID, AllCauses: c.Kind == retry.Other, Declared: c.Kind == retry.Declared,
			Since: c.Began, Until: c.Until, BlocksOthers: brake.BlocksOthers(c, s.clock.Now()), OncePaused: c.ID == letter.CauseID(brake.OncePaused),
		})
	}
	return on, nil
}

// Brakes describes a consumer's held messages, or every consumer's if the name is "". After an error it still
// returns the brakes that it could read.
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

// EndHolding stops holding a consumer's messages for the current outages. It returns the time by which the last
// held message will be delivered again, or zero if none was held. A message that then fails spends an attempt.
func (s *Stage) EndHolding(ctx context.Context, consumer string) (backAt time.Time, err error) {
	if _, err := s.Consumer(consumer); err != nil {
		return backAt, err
	}
	held, err := brake.Resume(ctx, s.ledgerOf(consumer), s.clock.Now())
	if err != nil {
		return backAt, fmt.Errorf("end the holding of %s: %w", consumer, err)
	}
	for _, c := range held {
		backAt = retry.Later(backAt, c.BackAt())
	}
	return backAt, nil
}
