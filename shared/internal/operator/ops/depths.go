package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/source/sharded"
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
	// Retrying counts messages in the retry queue or the timer queue. Each record in a packed envelope counts
	// separately. If the ledger cannot give the number of records, RetryingUnknown says why.
	Retrying        int    `json:"retrying"`
	RetryingUnknown string `json:"retrying_unknown,omitempty"`
	DLQ             int    `json:"dlq"`
}

// brokerTimeout is short because an operator is often outside the broker's network.
const brokerTimeout = 3 * time.Second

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

// queueDepths counts the messages in c's SQS queues. For a Kafka consumer, streams lists any partitions that the
// caller knows of.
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
	if c.OnBroker() && c.Queues.Retry.FIFO && d.Retrying > 0 {
		followers, err := s.followers(ctx, c, streams)
		if d.Retrying += followers; err != nil {
			d.RetryingUnknown = err.Error()
		}
	}
	return d, nil
}

// streamsAtOnce is how many streams' rows are read concurrently.
const streamsAtOnce = 16

// followers counts the records that share another record's envelope, which SQS cannot count. For a topic it looks
// at both the given streams and the streams that the ledger lists. Either list may be incomplete: the broker may
// be out of reach, and the ledger forgets a stream after an idle week.
func (s *Stage) followers(ctx context.Context, c settings.DeployedConsumer, streams []string) (int, error) {
	l := s.ledgerOf(c.Name)
	if c.Stream != nil {
		return l.Followers(ctx, sharded.LockScope)
	}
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
