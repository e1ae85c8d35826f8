package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/settings"
)

// Depths says where a consumer's pending messages are. SQS's counts are approximate.
type Depths struct {
	// Backlog counts messages waiting on the source, at any priority. For a topic it is
	// the consumer group's lag.
	Backlog int `json:"backlog"`
	// BacklogUnknown is why a broker's backlog could not be read quickly.
	BacklogUnknown string `json:"backlog_unknown,omitempty"`
	// InFlight counts messages that are invisible on the source, because they are running
	// or in a backoff. SQS does not tell the two apart.
	InFlight int `json:"in_flight"`
	// Retrying counts messages in the retry queue or the timer queue. Each record of a packed
	// envelope counts, unless RetryingUnknown says why the ledger could not tell how many there are.
	Retrying        int    `json:"retrying"`
	RetryingUnknown string `json:"retrying_unknown,omitempty"`
	DLQ             int    `json:"dlq"`
}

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
	// Adopted is true for an adopted DLQ. Its health is that of the archiver's mapping, and its backlog
	// that of its replay_to.
	Adopted bool `json:"adopted,omitempty"`
	// OnBroker is true when the source is not SQS. InFlight is then unknown.
	OnBroker bool `json:"on_broker,omitempty"`
	Pause
	// Brake is nil if the brake is off, or if BrakeUnknown says why it could not be read.
	Brake        *Brake `json:"brake,omitempty"`
	BrakeUnknown string `json:"brake_unknown,omitempty"`
	Blocks
}

// LagHidesRecords reports whether a broker's backlog leaves out messages that have yet to be handled.
func (s ConsumerStatus) LagHidesRecords() bool { return s.OnBroker && s.Retrying > 0 }

const (
	// brokerTimeout is short because an operator is often outside the broker's network.
	brokerTimeout = 3 * time.Second
	// liveTimeout is how long Status waits for the queues, brakes and mappings.
	liveTimeout = 10 * time.Second
)

// Status reports on every consumer. If a part cannot be read, it returns an error along with
// all the rest, and the part is marked as unknown.
func (s *Stage) Status(ctx context.Context) ([]ConsumerStatus, Damage, error) {
	// Read the queues before the archive. A letter that is archived in between is then
	// counted twice instead of missed.
	statuses, liveErr := s.liveStatus(ctx)
	liveErr = errors.Join(liveErr, s.addBlocks(ctx, statuses))
	open, partial, damage, err := s.countOpen(ctx)
	for i := range statuses {
		statuses[i].OpenLetters, statuses[i].OpenLettersUnknown = open[statuses[i].Consumer], errorText(err)
		statuses[i].OpenLettersPartial = partial
	}
	return statuses, damage, errors.Join(liveErr, err)
}

// liveStatus reads all but the letters. It reads every consumer at once, so that calls that
// get no answer time out together.
func (s *Stage) liveStatus(ctx context.Context) ([]ConsumerStatus, error) {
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
			outages, err := s.outages(ctx, c.Name)
			if status.BrakeUnknown = errorText(err); len(outages) > 0 {
				status.Brake = &Brake{Outages: outages}
			}
		})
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
	return statuses, errors.Join(append(queueErrs, healthErrs...)...)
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

// Depths counts the messages in a consumer's queues, without reading the archive.
func (s *Stage) Depths(ctx context.Context, consumer string) (Depths, error) {
	c, err := s.Consumer(consumer)
	if err != nil {
		return Depths{}, err
	}
	if !c.OnBroker() {
		return s.queueDepths(ctx, c, nil)
	}
	quickly, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	backlog, brokerErr := brokers[c.Source()].backlog(quickly, s.aws, c)
	d, err := s.queueDepths(ctx, c, backlog.streams)
	if brokerErr != nil {
		d.BacklogUnknown = brokerErr.Error()
	} else {
		d.Backlog = backlog.messages
	}
	return d, err
}

// queueDepths counts the messages in c's SQS queues. streams are those of its topic's
// partitions that the caller knows of.
func (s *Stage) queueDepths(ctx context.Context, c settings.DeployedConsumer, streams []string) (d Depths, _ error) {
	type count struct {
		queue           settings.Queue
		waiting, hidden *int
	}
	// Count the queues in the order that messages move through them, so that a moving
	// message is not missed.
	var counts []count
	for _, source := range sourcesOf(c) {
		counts = append(counts, count{source, &d.Backlog, &d.InFlight})
	}
	if c.Queues.Timer.URL != "" {
		counts = append(counts, count{c.Queues.Timer, &d.Retrying, &d.Retrying})
	}
	for _, count := range append(counts, count{c.Queues.Retry, &d.Retrying, &d.Retrying}, count{c.Queues.DLQ, &d.DLQ, &d.DLQ}) {
		if count.queue.URL == "" {
			continue // an adopted DLQ has no retry queue
		}
		depth, err := sqsio.Client{API: s.sqs}.Depth(ctx, count.queue.URL)
		if err != nil {
			return Depths{}, fmt.Errorf("count the messages in %s: %w", settings.QueueNameOf(count.queue.ARN), err)
		}
		*count.waiting += depth.Ready + depth.Delayed
		*count.hidden += depth.InFlight
	}
	if c.Kafka != nil && c.Queues.Retry.FIFO && d.Retrying > 0 {
		followers, err := s.followers(ctx, c.Name, streams)
		if d.Retrying += followers; err != nil {
			d.RetryingUnknown = err.Error()
		}
	}
	return d, nil
}

// streamsAtOnce is how many streams' rows are read concurrently.
const streamsAtOnce = 16

// followers counts the records that share another record's envelope, which SQS cannot count.
// It looks at the given streams and at those that the ledger lists, as the broker may be out of
// reach and the ledger forgets a stream that has been idle for a week.
func (s *Stage) followers(ctx context.Context, consumer string, streams []string) (int, error) {
	l := s.ledgerOf(consumer)
	marked, err := l.Streams(ctx)
	if err != nil {
		return 0, err
	}
	var total atomic.Int64
	var reads errgroup.Group
	reads.SetLimit(streamsAtOnce)
	for _, stream := range slices.Compact(slices.Sorted(slices.Values(append(marked, streams...)))) {
		reads.Go(func() error {
			n, err := l.Followers(ctx, stream)
			total.Add(int64(n))
			return err
		})
	}
	err = reads.Wait()
	return int(total.Load()), err
}

// sourcesOf returns the SQS queues that producers send to: one for each priority.
func sourcesOf(c settings.DeployedConsumer) []settings.Queue {
	if c.Queues.Source.URL == "" {
		return nil
	}
	return slices.AppendSeq([]settings.Queue{c.Queues.Source}, maps.Values(c.Queues.Levels))
}
