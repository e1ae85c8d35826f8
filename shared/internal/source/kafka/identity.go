package kafka

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// Identity is the parts of a record that its message ID is made from. Its place in the topic is
// not enough, because a topic that is created again, or truncated after a broker fails, repeats
// its offsets.
type Identity struct {
	Topic     string
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds. A producer may set it, so the key and value count too.
	Timestamp  int64
	Key, Value []byte
}

// ID returns a record's message ID. The cluster is known by its ARN or, lacking
// one, by its comma-separated bootstrap servers in any order.
func ID(clusterARN, bootstrapServers string, r Identity) string {
	return idIn(clusterHash(clusterARN, bootstrapServers), r.Topic, r.Partition, r.Offset, r.checksum())
}

func clusterHash(arn, bootstrapServers string) string {
	if arn == "" {
		arn = strings.Join(slices.Sorted(strings.SplitSeq(bootstrapServers, ",")), ",")
	}
	sum := sha256.Sum256([]byte(arn))
	return fmt.Sprintf("%x", sum[:4])
}

// checksum is a CRC-32. That is much cheaper than a cryptographic hash, and only has to
// tell apart the few records that ever have one offset.
func (r Identity) checksum() (sum uint32) {
	var head [16]byte
	binary.BigEndian.PutUint64(head[:], uint64(r.Timestamp))
	binary.BigEndian.PutUint64(head[8:], uint64(len(r.Key)))
	for _, part := range [][]byte{head[:], r.Key, r.Value} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}

func idIn(cluster, topic string, partition int32, offset int64, checksum uint32) string {
	return fmt.Sprintf("%s-%s-%d-%d-%08x", cluster, topic, partition, offset, checksum)
}
