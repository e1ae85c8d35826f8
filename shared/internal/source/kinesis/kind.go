// Package kinesis implements the stream source for Kinesis Data Streams.
package kinesis

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source"
	"github.com/siding-dlq/siding/shared/internal/source/sharded"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// Kind implements source.Kind for Kinesis.
type Kind struct{}

// Name implements source.Kind.
func (Kind) Name() message.Source { return message.Kinesis }

// New implements source.Kind.
func (k Kind) New(s settings.Consumer, deps source.Deps) engine.Source {
	return sharded.New(k, ParseEvent, s, deps)
}

// Messages implements source.Kind.
func (Kind) Messages(payload []byte) ([]message.Message, error) {
	return stream.Messages(ParseEvent(payload))
}

// EventOf implements source.Kind. It exports a part of an aggregate as a separate record. That record has partField, which
// Lambda never sends, so that the message keeps its ID.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	o := m.Origin
	data := map[string]any{"kinesisSchemaVersion": "1.0", "partitionKey": m.Key, "sequenceNumber": o.Stream.Sequence, "data": []byte(m.Body)}
	if !o.SentAt.IsZero() {
		data["approximateArrivalTimestamp"] = float64(o.SentAt.UnixMilli()) / 1000
	}
	if o.Stream.Part > 0 {
		data[partField] = o.Stream.Part
	}
	return message.Marshal(map[string][]map[string]any{"Records": {{
		"kinesis": data, "eventSource": eventSource, "eventVersion": "1.0", "eventName": "aws:kinesis:record",
		"eventID": o.Stream.Shard + ":" + o.Stream.Sequence, "eventSourceARN": o.ARN,
	}}})
}

// Describe implements source.Kind.
func (Kind) Describe(o message.Origin) source.Description {
	facts := []source.Fact{{Name: "Stream", Value: o.ARN}, {Name: "Shard", Value: o.Stream.Shard}, {Name: "Sequence number", Value: o.Stream.Sequence}}
	if o.Stream.Part > 0 {
		facts = append(facts, source.Fact{Name: "Part of aggregate", Value: strconv.Itoa(o.Stream.Part)})
	}
	return source.Description{Sections: []source.Section{{Title: "From Kinesis", Facts: facts}}}
}

// Position implements source.Kind. The stream result is the shard. The sequence result is the sequence number, followed by six
// digits for the part within an aggregate.
func (Kind) Position(o message.Origin) (stream, sequence string) {
	return o.Stream.Shard, strings.TrimLeft(fmt.Sprintf("%s%06d", o.Stream.Sequence, o.Stream.Part), "0")
}

// ID returns the message ID of a record, or of a part of an aggregate.
func ID(arn string, at message.StreamOrigin) string { return idIn(streamHash(arn), at) }

// streamHash returns the stream's part of a message ID. It is the same with and without enhanced fan-out.
func streamHash(arn string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(settings.KinesisStreamOf(arn))))
}

func idIn(stream string, at message.StreamOrigin) string {
	shard := strings.TrimPrefix(at.Shard, "shardId-")
	for len(shard) > 1 && shard[0] == '0' {
		shard = shard[1:]
	}
	id := stream + "-" + shard + "-" + at.Sequence
	if at.Part > 0 {
		id += "-" + strconv.Itoa(at.Part)
	}
	return id
}
