package kinesis

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/source/sharded"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	eventSource = "aws:kinesis"
	// partField is an extra field that EventOf adds when it exports one part of an aggregate as a record.
	partField = "aggregatePart"
	// maxMessages limits an event's messages after unpacking, so that they fit in the worker's journal. A larger event fails,
	// and Lambda then splits the batch in half.
	maxMessages = 100_000
)

// ParseEvent returns the messages of a Kinesis event, with its aggregates unpacked. Its error quotes no key or data.
func ParseEvent(payload []byte) ([]*stream.Record, error) {
	var e event
	if err := sharded.ReadEvent(payload, e.readRecord); err != nil {
		return nil, err
	}
	return e.records, nil
}

type event struct {
	records []*stream.Record
	// data holds the current record's decoded data. Its memory is reused.
	data []byte
	// arnText is the raw JSON of the latest eventSourceARN. arn is its decoded value, and hash is the
	// stream's part of a message ID.
	arnText   wire.Value
	arn, hash string
}

func (e *event) readRecord(r *wire.Reader) error {
	record := &stream.Record{LockScope: sharded.LockScope}
	m, at := &record.Message, &record.Message.Origin.Stream
	var source, data wire.Value
	r.Object(func(name wire.Name) {
		if string(name) == "kinesis" {
			data = readFields(r, m)
			return
		}
		switch value := r.Value(); string(name) {
		case "eventSource":
			source = value
		case "eventID":
			id, _ := value.Text()
			at.Shard, _, _ = strings.Cut(id, ":")
		case "eventSourceARN":
			if !bytes.Equal(value, e.arnText) {
				e.arn, _ = value.Text()
				e.arnText, e.hash = value, streamHash(e.arn)
			}
		}
	})
	if err := sharded.Check(source, eventSource, at.Sequence); err != nil {
		return err
	}
	m.Origin.Source, m.Origin.ARN, record.Partition = message.Kinesis, e.arn, at.Shard
	var ok bool
	if e.data, ok = data.Base64(e.data); !ok {
		m.Body, record.Damage = string(bytes.Trim(data, `"`)), errors.New("its data cannot be decoded")
		return e.add(record)
	}
	var parts []part
	if at.Part == 0 {
		parts = unpack(e.data)
	}
	if len(parts) > maxMessages {
		parts, record.Damage = nil, fmt.Errorf("it is an aggregate of more than %d records", maxMessages)
	}
	if len(parts) == 0 {
		m.Body = string(e.data)
		return e.add(record)
	}
	for i, p := range parts {
		inner := new(*record)
		inner.Message.Key, inner.Message.Body, inner.Message.Origin.Stream.Part = p.key, string(p.data), i+1
		if err := e.add(inner); err != nil {
			return err
		}
	}
	return nil
}

// readFields reads a record's kinesis object into m, and returns its data.
func readFields(r *wire.Reader, m *message.Message) (data wire.Value) {
	r.Object(func(name wire.Name) {
		switch value := r.Value(); string(name) {
		case "data":
			data = value
		case "partitionKey":
			m.Key, _ = value.Text() // a stream that places records itself may have none
		case "sequenceNumber":
			m.Origin.Stream.Sequence, _ = value.Text()
		case "approximateArrivalTimestamp":
			m.Origin.SentAt = sharded.TimeOf(value)
		case partField:
			if n, _ := value.Int(32); n > 0 && n <= maxMessages {
				m.Origin.Stream.Part = int(n)
			}
		}
	})
	return data
}

// add gives a record its ID and appends it. If Lambda has already unpacked an aggregate, several records have the same sequence
// number, and add numbers them as parts.
func (e *event) add(record *stream.Record) error {
	if len(e.records) == maxMessages {
		return fmt.Errorf("the batch has more than %d messages; lower batch_size", maxMessages)
	}
	at := &record.Message.Origin.Stream
	if n := len(e.records); n > 0 {
		if last := e.records[n-1].Message.Origin.Stream; last.Sequence == at.Sequence && last.Shard == at.Shard {
			at.Part = max(at.Part, max(last.Part, 1)+1)
		}
	}
	record.Message.ID, e.records = idIn(e.hash, *at), append(e.records, record)
	return nil
}
