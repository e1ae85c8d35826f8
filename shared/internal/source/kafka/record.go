package kafka

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// fields is some of a record's JSON fields.
type fields map[string]json.RawMessage

// recordReader reads the records of one event, reusing its buffers.
type recordReader struct {
	*wire.Reader
	key, value []byte
	headers    message.Attributes
}

// record reads the next record. Each field that is unknown or cannot be decoded is kept unchanged in
// Extra. It fails only if the topic, partition or offset is missing, as a letter needs those for its ID.
func (r *recordReader) record(partition string) (record *stream.Record, checksum uint32, err error) {
	record = &stream.Record{Partition: partition, LockScope: partition}
	m, k := &record.Message, &record.Message.Origin.Kafka
	m.Origin.Source, m.Tombstone, k.Partition, k.Offset = message.Kafka, true, -1, -1
	r.key, r.value = r.key[:0], r.value[:0]
	var extra fields
	r.Object(func(name wire.Name) {
		if value, ok := r.field(name, m); ok {
			delete(extra, string(name)) // if a field is repeated, its last value counts
		} else if extra != nil {
			extra[string(name)] = json.RawMessage(value)
		} else {
			extra = fields{string(name): json.RawMessage(value)}
		}
	})
	if k.Topic == "" || k.Partition < 0 || k.Offset < 0 {
		return nil, 0, errors.New("it needs a topic, a partition and an offset")
	}
	m.Key, m.Body = string(r.key), string(r.value)
	identity := Identity{Timestamp: k.Timestamp, Key: r.key, Value: r.value}
	if len(extra) > 0 {
		if value, damaged := extra["value"]; damaged {
			m.Body, identity.Value = string(bytes.Trim(value, `"`)), value
		}
		text, err := message.Marshal(extra)
		if err != nil {
			return nil, 0, errors.New("it has a field that is not JSON")
		}
		// An odd timestamp is no reason to keep a record from its handler.
		k.Extra, record.Damage = string(text), errors.Join(extra.damage("key"), extra.damage("value"), extra.damage("headers"))
	}
	if k.Timestamp > 0 && k.Timestamp < endOfYear9999 {
		m.Origin.SentAt = time.UnixMilli(k.Timestamp).UTC()
	}
	return record, identity.checksum(), nil
}

// endOfYear9999 is the latest plausible timestamp. A producer that sends microseconds exceeds it.
const endOfYear9999 = 253402300800000

func (f fields) damage(name string) error {
	if _, kept := f[name]; kept {
		return fmt.Errorf("its %s cannot be decoded", name)
	}
	return nil
}

// field reads one field into m or r's buffers, and reports whether it was understood.
func (r *recordReader) field(name wire.Name, m *message.Message) (value wire.Value, ok bool) {
	if string(name) == "headers" {
		value = r.Capture(func() { m.Attributes, ok = r.attributes() })
		return value, ok
	}
	value = r.Value()
	switch k := &m.Origin.Kafka; string(name) {
	case "topic":
		k.Topic, ok = value.Text()
	case "partition":
		k.Partition, ok = int32(position(value, 32)), true
	case "offset":
		k.Offset, ok = position(value, 64), true
	case "timestamp":
		k.Timestamp, ok = value.Int(64)
	case "timestampType":
		k.TimestampType, ok = value.Text()
	case "key":
		r.key, ok = value.Base64(r.key)
		k.EmptyKey = ok && len(r.key) == 0 && !value.IsNull()
	case "value":
		r.value, ok = value.Base64(r.value)
		m.Tombstone = value.IsNull()
	}
	return value, ok
}

// position returns a partition or an offset, or -1 if value is no such number.
func position(value wire.Value, bits int) int64 {
	if n, ok := value.Int(bits); ok && !value.IsNull() {
		return n
	}
	return -1
}

// attributes reads a list of headers, each of which is an object with one name.
func (r *recordReader) attributes() (message.Attributes, bool) {
	r.headers = r.headers[:0]
	valid := true
	isList := r.Array(func() {
		first := len(r.headers)
		isObject := r.Object(func(name wire.Name) {
			null := r.Kind() == 'n'
			value, ok := r.ByteList()
			r.headers, valid = append(r.headers, message.Attribute{Name: string(name), Value: value, Null: null}), valid && ok
		})
		if valid = valid && isObject; len(r.headers) == first { // Lambda sends a null header without its name
			r.headers = append(r.headers, message.Attribute{Null: true})
		}
		slices.SortStableFunc(r.headers[first:], func(a, b message.Attribute) int { return cmp.Compare(a.Name, b.Name) })
	})
	if !isList || !valid {
		return nil, false
	}
	return append(message.Attributes(nil), r.headers...), true
}
