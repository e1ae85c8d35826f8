package ops

import (
	"context"
	"slices"
	"sync"
	"time"
	"unique"

	"github.com/siding-dlq/siding/shared/internal/ratelimit"
	"github.com/siding-dlq/siding/shared/settings"
)

// ConsumerStatus is one consumer's queues, letters and mappings.
type ConsumerStatus struct {
	Consumer string `json:"consumer"`
	Depths
	OpenLetters int `json:"open_letters"`
	// OpenLettersPartial is true if StoredOnlyNote applies to OpenLetters.
	OpenLettersPartial bool `json:"open_letters_partial,omitempty"`
	// QueuesUnknown, OpenLettersUnknown and HealthUnknown say why Depths, OpenLetters and Pause
	// could not be read. That part is then zero.
	QueuesUnknown      string `json:"queues_unknown,omitempty"`
	OpenLettersUnknown string `json:"open_letters_unknown,omitempty"`
	HealthUnknown      string `json:"health_unknown,omitempty"`
	// Archived is false when letters stay in the DLQ, and so are not counted as open.
	Archived bool `json:"archived"`
	// Adopted is true for an adopted DLQ. Health then describes the archiver's mapping, and Backlog counts the replay_to queue.
	Adopted bool `json:"adopted,omitempty"`
	// OnBroker is true when the source is not SQS. InFlight is then unknown.
	OnBroker bool `json:"on_broker,omitempty"`
	Pause
	// Brake is nil if no message is held, or if the brake could not be read. BrakeUnknown then gives the error, if any.
	Brake        *Brake `json:"brake,omitempty"`
	BrakeUnknown string `json:"brake_unknown,omitempty"`
	// AtRate is the consumer's rate, such as 20/s. It is set only while the consumer is running at that limit. RateUnknown is the
	// error from checking that, if any.
	AtRate      string `json:"at_rate,omitempty"`
	RateUnknown string `json:"rate_unknown,omitempty"`
	Blocks
}

// LagHidesRecords reports whether a broker's backlog leaves out messages that have yet to be handled.
func (s ConsumerStatus) LagHidesRecords() bool { return s.OnBroker && s.Retrying > 0 }

// liveTimeout is how long Status waits for the queues, brakes and mappings.
const liveTimeout = 10 * time.Second

// Status reports on every consumer. If a part cannot be read, it returns an error along with
// all the rest, and the part is marked as unknown.
func (v View) Status(ctx context.Context) ([]ConsumerStatus, Damage, error) {
	// Read the queues before the archive. A letter that is archived in between is then
	// counted twice instead of missed.
	statuses, errs := v.liveStatus(ctx)
	errs = append(errs, v.addBlocks(ctx, statuses)...)
	open, partial, damage, err := v.Stage.countOpen(ctx)
	for i := range statuses {
		statuses[i].OpenLetters, statuses[i].OpenLettersUnknown = open[statuses[i].Consumer], errorText(err)
		statuses[i].OpenLettersPartial = partial
	}
	return statuses, damage, OverviewPolicy.NeededFor(joinDistinct(append(errs, err)...))
}

// liveStatus reads everything except the letters. It reads all consumers concurrently, so that calls that get no answer time out
// together.
func (v View) liveStatus(ctx context.Context) ([]ConsumerStatus, []error) {
	s := v.Stage
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	statuses := make([]ConsumerStatus, len(s.Consumers))
	queueErrs, healthErrs := make([]error, len(statuses)), make([]error, len(statuses))
	// One listing serves every adopted DLQ, as Lambda throttles such calls.
	archiverMappings := sync.OnceValues(func() ([]Mapping, error) {
		return s.mappings(ctx, s.Consumers[slices.IndexFunc(s.Consumers, func(c settings.DeployedConsumer) bool { return c.Adopted })])
	})
	var reads sync.WaitGroup
	for i, c := range s.Consumers {
		status := &statuses[i]
		*status = ConsumerStatus{Consumer: c.Name, Archived: c.Archived, Adopted: c.Adopted, OnBroker: c.OnBroker()}
		reads.Go(func() { status.Depths, queueErrs[i] = s.Depths(ctx, c.Name) })
		if c.Adopted {
			reads.Go(func() {
				var mappings []Mapping
				if mappings, healthErrs[i] = archiverMappings(); healthErrs[i] == nil {
					status.Pause = adoptedHealth(c, mappings)
				}
			})
			continue
		}
		reads.Go(func() {
			outages, err := v.outages(ctx, c.Name)
			if status.BrakeUnknown = errorText(err); len(outages) > 0 {
				status.Brake = &Brake{Outages: outages}
			}
		})
		if c.Rate.IsSet() {
			reads.Go(func() {
				reached, err := ratelimit.IsReached(ctx, s.ledgerOf(c.Name), c.Rate, s.clock.Now())
				if status.RateUnknown = errorText(err); reached {
					status.AtRate = c.Rate.String()
				}
			})
		}
		reads.Go(func() { status.Pause, healthErrs[i] = s.PauseOf(ctx, c.Name) })
	}
	reads.Wait()
	for i, c := range s.Consumers {
		status := &statuses[i]
		if status.Brake != nil {
			status.Brake = newBrake(c, status.Brake.Outages, status.Depths)
		}
		status.QueuesUnknown, status.HealthUnknown = errorText(queueErrs[i]), errorText(healthErrs[i])
		if healthErrs[i] != nil {
			status.Health = "unknown"
		}
	}
	return statuses, append(queueErrs, healthErrs...)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// openLetters counts each consumer's open letters.
func (s *Stage) openLetters(ctx context.Context) (map[string]int, Damage, error) {
	search := s.search(Filter{Statuses: []Status{StatusOpen}})
	letters, err := latest(ctx, search, func(c *storedCopy) unique.Handle[string] { return unique.Make(c.head.Consumer) })
	if err != nil {
		return nil, nil, err
	}
	open := map[string]int{}
	for _, consumer := range letters {
		open[consumer.Value()]++
	}
	return open, search.damage, nil
}
