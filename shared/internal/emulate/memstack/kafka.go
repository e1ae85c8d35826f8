package memstack

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/plan"
)

const clusterARN = "arn:aws:kafka:us-east-1:000000000000:cluster/rig/0"

// Topic is a Kafka topic in memory, with one consumer group's offsets.
type Topic struct {
	plan     plan.KafkaSource
	consumer *Consumer

	mu         sync.Mutex
	partitions [][]poller.Record
	committed  []int64
	unkeyed    uint32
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

func (t *Topic) newPoller(f Function) Poller {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := &poller.Kafka{
		Log: &reader{t, slices.Clone(t.committed)}, Topic: t.plan.Topic, ClusterARN: clusterARN,
		Mapping: poller.Mapping(t.plan.Mapping), Provisioned: t.plan.Provisioned != nil, Invoke: f,
	}
	// This poller gives up only on oversized records, so it can do the watcher's job too.
	if c := t.consumer; t.plan.WatchOversize {
		p.Destination, p.FunctionARN, p.Now = c.saveFailure, c.functionARN(), c.Now
	}
	return p
}

// reader implements poller.Log.
type reader struct {
	topic *Topic
	// next is the offset to fetch next from each partition.
	next []int64
}

// maxFetch limits the records that one fetch returns from each partition, so that a batch
// does not cost more as the backlog grows. It equals the largest batch size.
const maxFetch = 10_000

func (r *reader) Fetch(context.Context, time.Duration) (records []poller.Record, _ error) {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	for partition, all := range r.topic.partitions {
		end := min(int64(len(all)), r.next[partition]+maxFetch)
		records, r.next[partition] = append(records, all[r.next[partition]:end]...), end
	}
	return records, nil
}

func (r *reader) Commit(_ context.Context, next map[int32]int64) error {
	r.topic.mu.Lock()
	defer r.topic.mu.Unlock()
	for partition, offset := range next {
		r.topic.committed[partition] = offset
	}
	return nil
}
