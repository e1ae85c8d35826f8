// Package kafka is the publisher's driver for Kafka consumers. It is a separate package so that only a
// program that needs a Kafka client links one.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/siding-dlq/siding/shared/internal/source/kafka/kafkaclient"
	"github.com/siding-dlq/siding/shared/publisher"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	// defaultBatchBytes is the largest batch that a broker takes by default.
	defaultBatchBytes = 1_000_000
	recordOverhead    = 32
	batchOverhead     = 1 << 10
	produceRetries    = 8
	connectWithin     = 20 * time.Second
)

// Driver is a [publisher.Driver]. It produces to the consumer's topic, so every
// group that reads the topic gets the messages. Calls for one consumer take turns.
func Driver(cfg aws.Config, t settings.Target) publisher.Sender {
	if t.Kafka == nil {
		return nil
	}
	return &producer{cfg: cfg, topic: *t.Kafka, lock: semaphore.NewWeighted(1)}
}

type producer struct {
	cfg   aws.Config
	topic settings.KafkaTopic
	// lock guards client.
	lock   *semaphore.Weighted
	client *kafkaclient.Client
}

func (*producer) Check(m publisher.Outgoing) error { return publisher.CheckBrokerSize(m) }

func (p *producer) Send(ctx context.Context, messages []publisher.Outgoing) []publisher.Result {
	if err := p.lock.Acquire(ctx, 1); err != nil {
		return publisher.Failed(len(messages), fmt.Errorf("%w: %w", publisher.ErrNotSent, err))
	}
	defer p.lock.Release(1)
	if err := p.connect(ctx); err != nil {
		return publisher.Failed(len(messages), fmt.Errorf("%w; nothing was sent, and the brokers must be reachable from here", err))
	}
	s := batchSend{producer: p, messages: messages, results: publisher.Failed(len(messages), publisher.ErrNotSent), stopped: map[string]bool{}}
	var round []int
	size := 0
	for i, m := range messages {
		own := publisher.BrokerSize(m) + recordOverhead
		if size += own; size > defaultBatchBytes {
			s.send(ctx, round)
			round, size = round[:0], own
		}
		round = append(round, i)
	}
	s.send(ctx, round)
	return s.results
}

// batchSend holds the state of one Send, which produces its messages in rounds of about one batch each.
type batchSend struct {
	*producer
	messages []publisher.Outgoing
	results  []publisher.Result
	// stopped has the keys of the messages that were too large.
	stopped map[string]bool
	// down is set by any other failure. The remaining messages are then not tried.
	down bool
	// records holds the latest round's records. The next round reuses its memory.
	records []kgo.Record
}

// send sends the messages at the given positions. A broker refuses a whole batch that is too large, so such a batch is retried
// in halves until the message at fault is alone.
func (s *batchSend) send(ctx context.Context, round []int) {
	round = slices.DeleteFunc(round, func(i int) bool { return s.down || s.stopped[s.messages[i].Key] })
	if len(round) == 0 {
		return
	}
	var again []int
	client := s.client // saved, because produce may disconnect and clear s.client
	failed := s.produce(ctx, round)
	for n, i := range round {
		switch err := failed[&s.records[n]]; {
		case err == nil:
			s.results[i] = publisher.Result{ID: client.MessageID(&s.records[n])}
		case !errors.Is(err, kerr.MessageTooLarge):
			s.results[i].Err, s.down = fmt.Errorf("topic %s did not confirm it: %w", s.topic.Topic, err), true
		case len(round) > 1:
			again = append(again, i)
		default:
			s.results[i].Err = fmt.Errorf("%w for topic %s: %w", publisher.ErrTooLarge, s.topic.Topic, err)
			s.stopped[s.messages[i].Key] = s.messages[i].Key != ""
		}
	}
	s.send(ctx, again[:len(again)/2])
	s.send(ctx, again[len(again)/2:])
}

// produce sends a round as s.records, and returns the error of each record that failed. It buffers every record before its
// first request, so that each partition gets one batch. No record can then overtake one that failed.
func (s *batchSend) produce(ctx context.Context, round []int) map[*kgo.Record]error {
	failed := map[*kgo.Record]error{}
	var unanswered sync.WaitGroup
	unanswered.Add(len(round))
	answer := func(r *kgo.Record, err error) { // franz-go makes these calls one at a time
		if err != nil {
			failed[r] = err
		}
		unanswered.Done()
	}
	s.records = slices.Grow(s.records[:0], len(round))[:len(round)]
	now := time.Now()
	for n, i := range round {
		m := &s.messages[i]
		s.records[n] = kafkaclient.RecordOf(m.Key, m.Body, m.Attributes)
		s.records[n].Timestamp = now // otherwise franz-go would read the clock for each record
		s.client.Produce(ctx, &s.records[n], answer)
	}
	if s.client.Flush(ctx) != nil {
		s.disconnect() // closing the client fails the unanswered records
		s.down = true
	}
	unanswered.Wait()
	return failed
}

func (p *producer) connect(ctx context.Context) (err error) {
	if p.client != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectWithin)
	defer cancel()
	p.client, err = kafkaclient.Connect(ctx, p.cfg, p.topic,
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32), kgo.ProducerBatchMaxBytes(publisher.MaxBrokerBytes+batchOverhead),
		kgo.RecordRetries(produceRetries), kgo.AllowIdempotentProduceCancellation())
	return err
}

func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

func (p *producer) Close() {
	_ = p.lock.Acquire(context.Background(), 1) // fails only when its context ends
	defer p.lock.Release(1)
	p.disconnect()
}
