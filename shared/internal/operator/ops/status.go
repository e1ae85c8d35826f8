package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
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
	// Retrying counts messages in the retry queue or the timer queue.
	Retrying int `json:"retrying"`
	DLQ      int `json:"dlq"`
}

// ConsumerStatus is one consumer's queues, letters and mappings.
type ConsumerStatus struct {
	Consumer string `json:"consumer"`
	Depths
	OpenLetters int `json:"open_letters"`
	// Archived is false when letters stay in the DLQ, and so are not counted as open.
	Archived bool `json:"archived"`
	// OnBroker is true when the source is not SQS. InFlight is then unknown.
	OnBroker bool `json:"on_broker,omitempty"`
	Pause
}

// brokerTimeout is short because an operator is often outside the broker's network.
const brokerTimeout = 3 * time.Second

// Status reports on every consumer. It reads them all at once, so that unreachable brokers
// time out together.
func (s *Stage) Status(ctx context.Context) ([]ConsumerStatus, Damage, error) {
	// Read the queues before the archive. A letter that is archived in between is then
	// counted twice instead of missed.
	statuses := make([]ConsumerStatus, len(s.Consumers))
	var reads errgroup.Group
	for i, c := range s.Consumers {
		status := &statuses[i]
		*status = ConsumerStatus{Consumer: c.Name, Archived: c.Archived, OnBroker: c.OnBroker()}
		reads.Go(func() (err error) {
			status.Depths, err = s.Depths(ctx, c.Name)
			return err
		})
		reads.Go(func() (err error) {
			status.Pause, err = s.PauseOf(ctx, c.Name)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, nil, err
	}
	search := s.search(Filter{Statuses: []Status{StatusOpen}})
	letters, err := latest(ctx, search, func(c *storedCopy) unique.Handle[string] { return unique.Make(c.head.Consumer) })
	if err != nil {
		return nil, nil, err
	}
	open := map[string]int{}
	for _, consumer := range letters {
		open[consumer.Value()]++
	}
	for i := range statuses {
		statuses[i].OpenLetters = open[statuses[i].Consumer]
	}
	return statuses, search.damage, nil
}

// Depths counts the messages in a consumer's queues, without reading the archive.
func (s *Stage) Depths(ctx context.Context, consumer string) (Depths, error) {
	c, err := s.Consumer(consumer)
	if err != nil {
		return Depths{}, err
	}
	var d Depths
	if c.OnBroker() {
		ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
		defer cancel()
		if backlog, err := brokers[c.Source()].backlog(ctx, s.aws, c); err != nil {
			d.BacklogUnknown = err.Error()
		} else {
			d.Backlog = backlog
		}
	}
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
		depth, err := sqsio.Client{API: s.sqs}.Depth(ctx, count.queue.URL)
		if err != nil {
			return Depths{}, fmt.Errorf("count the messages in %s: %w", settings.QueueNameOf(count.queue.ARN), err)
		}
		*count.waiting += depth.Ready + depth.Delayed
		*count.hidden += depth.InFlight
	}
	return d, nil
}

// sourcesOf returns the SQS queues that producers send to: one for each priority.
func sourcesOf(c settings.DeployedConsumer) []settings.Queue {
	if c.Queues.Source.URL == "" {
		return nil
	}
	return slices.AppendSeq([]settings.Queue{c.Queues.Source}, maps.Values(c.Queues.Levels))
}
