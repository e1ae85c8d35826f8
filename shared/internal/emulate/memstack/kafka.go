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
	source plan.KafkaSource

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
	c.Topic = &Topic{source: *c.plan.Kafka, partitions: make([][]poller.Record, n), committed: make([]int64, n)}
	return c.Topic
}

func (t *Topic) publish(m message.Message, now time.Time) (id string) {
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
	return kafka.ID(clusterARN, "", t.source.Topic, r.Partition, r.Offset)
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
	return &poller.Kafka{
		Log: &reader{t, slices.Clone(t.committed)}, Topic: t.source.Topic, ClusterARN: clusterARN,
		Mapping: poller.Mapping(t.source.Mapping), Provisioned: t.source.Provisioned != nil, Invoke: f,
	}
}

// reader implements poller.Log.
type reader struct {
	*Topic
	next []int64
}

func (r *reader) Fetch(context.Context, time.Duration) (records []poller.Record, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, all := range r.partitions {
		records, r.next[partition] = append(records, all[r.next[partition]:]...), int64(len(all))
	}
	return records, nil
}

func (r *reader) Commit(_ context.Context, next map[int32]int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition, offset := range next {
		r.committed[partition] = offset
	}
	return nil
}
