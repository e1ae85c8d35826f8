package memstack

import (
	"context"
	"hash/crc32"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/poller"
	"github.com/siding-dlq/siding/shared/internal/source/kafka"
	"github.com/siding-dlq/siding/shared/message"
)

const clusterARN = "arn:aws:kafka:us-east-1:000000000000:cluster/rig/0"

// Topic is a Kafka topic in memory, with one consumer group's offsets.
type Topic struct {
	name string

	mu         sync.Mutex
	partitions [][]poller.Record
	committed  []int64
	unkeyed    uint32
}

func newTopic(name string, partitions int) *Topic {
	return &Topic{name: name, partitions: make([][]poller.Record, partitions), committed: make([]int64, partitions)}
}

func (t *Topic) produce(m message.Message, now time.Time) (id string) {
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
	return kafka.ID(clusterARN, "", t.name, r.Partition, r.Offset)
}

// lag is how many records the group has yet to commit.
func (t *Topic) lag() (lag int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for partition, records := range t.partitions {
		lag += len(records) - int(t.committed[partition])
	}
	return lag
}

// open returns a reader that starts at the committed offsets.
func (t *Topic) open() poller.Log {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &reader{t, append([]int64(nil), t.committed...)}
}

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
