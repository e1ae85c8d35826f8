package kafka

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// Identity holds the parts of a record that make up its message ID. A record's position is not enough, because offsets repeat if
// a topic is recreated, or is truncated after a broker fails.
type Identity struct {
	Topic     string
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds. A producer may choose it, so the key and value are part of the identity too.
	Timestamp  int64
	Key, Value []byte
}

// Cluster is the hash that starts the message IDs of a cluster's records.
type Cluster string

// ClusterOf identifies a cluster by its ARN or, lacking one, by its comma-separated bootstrap servers
// in any order.
func ClusterOf(arn, bootstrapServers string) Cluster {
	if arn == "" {
		arn = strings.Join(slices.Sorted(strings.SplitSeq(bootstrapServers, ",")), ",")
	}
	sum := sha256.Sum256([]byte(arn))
	return Cluster(hex.EncodeToString(sum[:4]))
}

// ID returns a record's message ID.
func (c Cluster) ID(r Identity) string { return c.id(r.Topic, r.Partition, r.Offset, r.checksum()) }

// checksum is a CRC-32. That is much cheaper than a cryptographic hash, and only has to tell apart the
// few records that ever share an offset.
func (r Identity) checksum() (sum uint32) {
	var head [16]byte
	binary.BigEndian.PutUint64(head[:], uint64(r.Timestamp))
	binary.BigEndian.PutUint64(head[8:], uint64(len(r.Key)))
	for _, part := range [][]byte{head[:], r.Key, r.Value} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}

// id returns CLUSTER-TOPIC-PARTITION-OFFSET-CHECKSUM. It avoids fmt.Sprintf, which would cost as much as producing the record.
func (c Cluster) id(topic string, partition int32, offset int64, checksum uint32) string {
	id := append(make([]byte, 0, 128), c...)
	id = append(append(id, '-'), topic...)
	id = strconv.AppendInt(append(id, '-'), int64(partition), 10)
	id = strconv.AppendInt(append(id, '-'), offset, 10)
	return string(hex.AppendEncode(append(id, '-'), binary.BigEndian.AppendUint32(make([]byte, 0, 4), checksum)))
}
