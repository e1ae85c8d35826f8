package dynamodb

import (
	"bytes"
	"errors"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/source/sharded"
	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const eventSource = "aws:dynamodb"

// ParseEvent returns the records of a DynamoDB event. Its error quotes no item.
func ParseEvent(payload []byte) (records []*stream.Record, _ error) {
	err := sharded.ReadEvent(payload, func(r *wire.Reader) error {
		record, err := readRecord(r)
		records = append(records, record)
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// readRecord leaves Partition empty, as nothing in an event names its shard.
func readRecord(r *wire.Reader) (*stream.Record, error) {
	record := &stream.Record{LockScope: sharded.LockScope}
	m := &record.Message
	var source wire.Value
	whole := r.Capture(func() {
		r.Object(func(name wire.Name) {
			if string(name) == "dynamodb" {
				readChange(r, m)
				return
			}
			switch value := r.Value(); string(name) {
			case "eventSource":
				source = value
			case "eventID":
				m.ID, _ = value.Text()
			case "eventSourceARN":
				m.Origin.ARN, _ = value.Text()
			}
		})
	})
	if err := sharded.Check(source, eventSource, m.Origin.Stream.Sequence); err != nil {
		return nil, err
	}
	if m.ID == "" {
		return nil, errors.New("it needs an eventID")
	}
	if m.Origin.Source, m.Body = message.DynamoDB, string(whole); m.Key == "" {
		record.Damage = errors.New("it has no keys")
	}
	return record, nil
}

func readChange(r *wire.Reader, m *message.Message) {
	r.Object(func(name wire.Name) {
		switch value := r.Value(); string(name) {
		case "Keys":
			m.Key = keyOf(value)
		case "SequenceNumber":
			m.Origin.Stream.Sequence, _ = value.Text()
		case "ApproximateCreationDateTime":
			m.Origin.SentAt = sharded.TimeOf(value)
		}
	})
}

// keyOf joins the values of an item's keys with |, in the order of their names. A binary value stays in base64.
func keyOf(keys wire.Value) (key string) {
	type attribute struct {
		name  wire.Name
		value string
	}
	attributes := make([]attribute, 0, 2)
	wire.EachField(keys, func(name wire.Name, typed wire.Value) bool {
		return wire.EachField(typed, func(_ wire.Name, value wire.Value) bool {
			attributes = append(attributes, attribute{name, value.Scalar()})
			return len(attributes) < cap(attributes) // a table has at most two key attributes
		})
	})
	slices.SortFunc(attributes, func(a, b attribute) int { return bytes.Compare(a.name, b.name) })
	for i, a := range attributes {
		if i > 0 {
			key += "|"
		}
		key += a.value
	}
	return key
}
