package kafka

import (
	"math"
	"sort"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/siding-dlq/siding/shared/publisher"
)

const (
	// defaultBatchBytes is the largest batch that a broker takes by default.
	defaultBatchBytes = 1_000_000
	// maxRoundBytes fits in one of the client's batches, so no partition gets two, wherever the records go.
	maxRoundBytes  = publisher.MaxBrokerBytes
	recordOverhead = 32
	batchOverhead  = 1 << 10
)

// byKey gives a record with a key the partition that the client will give it. For such records it keeps no state.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

// roundLength returns how many of the messages to send together, which is at least one. It stops before any partition's share
// passes defaultBatchBytes. A wrong count of partitions is safe: at worst, a broker refuses a batch and it is sent in halves.
func roundLength(messages []publisher.Outgoing, partitions int) int {
	shares, record := make([]int, partitions), new(kgo.Record)
	total, largest, keyless := 0, 0, 0
	for i, m := range messages {
		size := publisher.BrokerSize(m) + recordOverhead
		if m.Key == "" {
			keyless += size // the client may add it to any partition
		} else {
			record.Key = append(record.Key[:0], m.Key...)
			share := &shares[byKey.Partition(record, partitions)]
			*share += size
			largest = max(largest, *share)
		}
		if total += size; total > maxRoundBytes || largest+keyless > defaultBatchBytes {
			return max(i, 1)
		}
	}
	return len(messages)
}

// partitionCount returns how many of a topic's partitions the client knows of, or 1 before its first record. It makes no request.
func partitionCount(client *kgo.Client, topic string) int {
	return max(1, sort.Search(math.MaxInt16, func(partition int) bool {
		leader, epoch, _ := client.PartitionLeader(topic, int32(partition)) // a partition with an error still counts
		return leader < 0 && epoch < 0
	}))
}
