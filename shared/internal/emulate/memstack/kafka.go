package memstack

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/mappings"
	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const clusterARN = "arn:aws:kafka:us-east-1:000000000000:cluster/rig/0"

// Topic is a Kafka topic in memory, with one consumer group's offsets.
type Topic struct {
	// Processes, if more than 1, is how many processes take Drain's batches in turn.
	// Lambda does not keep a partition on one.
	Processes int

	plan     plan.KafkaSource
	consumer *Consumer
	// idle holds the sandboxes that are waiting for their turn.
	idle []*Sandbox

	mu         sync.Mutex
	partitions [][]poller.Record
	committed  []int64
	unkeyed    uint32
	// generation counts the calls of Recreate.
	generation int
}

func openKafka(c *Consumer) broker {
	if c.plan.Kafka == nil {
		return nil
	}
	n := cmp.Or(c.plan.Kafka.Partitions, 1)
	c.Topic = &Topic{plan: *c.plan.Kafka, consumer: c, partitions: make([][]poller.Record, n), committed: make([]int64, n)}
	return c.Topic
}

func (t *Topic) publish(m message.Message, now time.Time) (id string, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := poller.Record{Timestamp: now.UnixMilli()}
	t.unkeyed++
	choice := t.unkeyed
	if m.Key != "" {
		r.Key, choice = []byte(m.Key), crc32.ChecksumIEEE([]byte(m.Key))
	}
	if !m.Tombstone {
		r.Value = []byte(m.Body)
	}
	for _, a := range m.Attributes {
		header := poller.Header{Key: a.Name}
		if !a.Null {
			header.Value = []byte(a.Value)
		}
		r.Headers = append(r.Headers, header)
	}
	partition := int(choice) % len(t.partitions)
	r.Partition, r.Offset = int32(partition), int64(len(t.partitions[partition]))
	t.partitions[partition] = append(t.partitions[partition], r)
	return kafka.ClusterOf(clusterARN, "").ID(kafka.Identity{Topic: t.plan.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}), nil
}

func (t *Topic) backlog() (lag int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for partition, records := range t.partitions {
		lag += len(records) - int(t.committed[partition])
	}
	return lag
}

// Recreate deletes the topic with the group's offsets, and creates it again. Its
// offsets start again from 0, and its pollers carry on from there.
func (t *Topic) Recreate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.partitions)
	clear(t.committed)
	t.unkeyed = 0
	t.generation++
}

func (t *Topic) source() mappings.Config {
	return mappings.Config{EventSourceArn: clusterARN, Topics: []string{t.plan.Topic}, BatchSize: t.plan.Mapping.BatchSize}
}

func (t *Topic) newPoller(f Function) Poller { return &reader{topic: t, invoke: f} }

// reader polls a topic. It is the Log of its poller, and replaces the poller when the
// topic has been recreated.
type reader struct {
	topic  *Topic
	invoke Function

	poller     *poller.Kafka
	generation int
	next       []int64
}

// maxFetch is the most records of a partition in one fetch, so that a batch does not
// cost more as the backlog grows. It equals the largest batch size.
const maxFetch = 10_000

func (r *reader) Step(ctx context.Context) (delivered int, err error) {
	t := r.topic
	t.mu.Lock()
	if r.poller == nil || r.generation != t.generation {
		r.generation, r.next = t.generation, slices.Clone(t.committed)
		r.poller = &poller.Kafka{
			Log: r, Topic: t.plan.Topic, ClusterARN: clusterARN,
			Mapping: poller.Mapping(t.plan.Mapping), Provisioned: t.plan.Provisioned != nil, Invoke: r.invoke,
		}
		// This poller gives up on nothing but size, so it can stand for the watcher's too.
		if c := t.consumer; t.plan.WatchOversize {
			r.poller.Destination, r.poller.FunctionARN, r.poller.Now = c.saveFailure, c.functionARN(), c.Now
		}
	}
	t.mu.Unlock()
	return r.poller.Step(ctx)
}

func (r *reader) Fetch(context.Context, time.Duration) (records []poller.Record, _ error) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	if r.generation != r.topic.generation {
		return nil, nil
	}
	for partition, all := range r.topic.partitions {
		end := min(int64(len(all)), r.next[partition]+maxFetch)
		records, r.next[partition] = append(records, all[r.next[partition]:end]...), end
	}
	return records, nil
}

func (r *reader) Commit(_ context.Context, next map[int32]int64) error {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	if r.generation != r.topic.generation {
		return nil
	}
	for partition, offset := range next {
		r.topic.committed[partition] = offset
	}
	return nil
}
