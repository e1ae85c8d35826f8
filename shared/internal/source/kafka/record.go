package kafka

import (
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"

	"github.com/siding-dlq/siding/shared/internal/source/javabytes"
	"github.com/siding-dlq/siding/shared/message"
)

// fields is a record's JSON fields. Decoding removes each field that it understands, and the rest
// are kept unchanged.
type fields map[string]stdjson.RawMessage

// take decodes and removes a field. A missing one leaves into as it was.
func (f fields) take(name string, into any) error {
	raw, ok := f[name]
	if !ok {
		return nil
	}
	if json.Unmarshal(raw, into) != nil {
		return fmt.Errorf("its %s cannot be decoded", name)
	}
	delete(f, name)
	return nil
}

// record decodes the fields. It fails only without a topic, partition or offset, as a letter needs
// those for its ID.
func (f fields) record() (Record, error) {
	k := message.KafkaOrigin{Partition: -1, Offset: -1}
	err := errors.Join(f.take("topic", &k.Topic), f.take("partition", &k.Partition), f.take("offset", &k.Offset))
	if err != nil || k.Topic == "" || k.Partition < 0 || k.Offset < 0 {
		return Record{}, errors.New("it needs a topic, a partition and an offset")
	}
	// An odd timestamp is no reason to keep a record from its handler.
	_, _ = f.take("timestamp", &k.Timestamp), f.take("timestampType", &k.TimestampType)

	var key, value *[]byte
	var headers []map[string]*javabytes.Bytes
	keyErr, valueErr, headersErr := f.take("key", &key), f.take("value", &value), f.take("headers", &headers)

	var m message.Message
	identity := Identity{Topic: k.Topic, Partition: k.Partition, Offset: k.Offset, Timestamp: k.Timestamp}
	if keyErr == nil && key != nil {
		m.Key, k.EmptyKey, identity.Key = string(*key), len(*key) == 0, *key
	}
	switch {
	case valueErr != nil:
		m.Body = strings.Trim(string(f["value"]), `"`)
		identity.Value = f["value"]
	case value == nil:
		m.Tombstone = true
	default:
		m.Body, identity.Value = string(*value), *value
	}
	if headersErr == nil {
		m.Attributes = attributesOf(headers)
	}
	if len(f) > 0 {
		extra, err := message.Marshal(f)
		if err != nil {
			return Record{}, errors.New("it has a field that is not JSON")
		}
		k.Extra = string(extra)
	}
	m.Origin = message.Origin{Source: message.Kafka, Kafka: k}
	if at := time.UnixMilli(k.Timestamp).UTC(); k.Timestamp > 0 && k.Timestamp < endOfYear9999 {
		m.Origin.SentAt = at
	}
	return Record{Message: m, Damage: errors.Join(keyErr, valueErr, headersErr), identity: identity}, nil
}

// endOfYear9999 is the latest plausible timestamp. A producer that sends microseconds exceeds it.
const endOfYear9999 = 253402300800000

func attributesOf(headers []map[string]*javabytes.Bytes) (attributes message.Attributes) {
	for _, header := range headers {
		if len(header) == 0 { // how Lambda sends a null header, name and all
			attributes = append(attributes, message.Attribute{Null: true})
		}
		for _, name := range slices.Sorted(maps.Keys(header)) {
			a := message.Attribute{Name: name, Null: header[name] == nil}
			if !a.Null {
				a.Value = string(*header[name])
			}
			attributes = append(attributes, a)
		}
	}
	return attributes
}

// fieldsOf is the reverse of record.
func fieldsOf(m message.Message) (fields, error) {
	k := m.Origin.Kafka
	headers := make([]map[string]*javabytes.Bytes, len(m.Attributes))
	for i, a := range m.Attributes {
		headers[i] = map[string]*javabytes.Bytes{}
		if !a.Null {
			headers[i][a.Name] = new(javabytes.Bytes(a.Value))
		} else if a.Name != "" {
			headers[i][a.Name] = nil
		}
	}
	known := map[string]any{
		"topic": k.Topic, "partition": k.Partition, "offset": k.Offset,
		"timestamp": k.Timestamp, "timestampType": k.TimestampType, "headers": headers, "value": nil,
	}
	if !m.Tombstone {
		known["value"] = base64.StdEncoding.EncodeToString([]byte(m.Body))
	}
	if m.Key != "" || k.EmptyKey {
		known["key"] = base64.StdEncoding.EncodeToString([]byte(m.Key))
	}
	text, err := message.Marshal(known)
	if err != nil {
		return nil, err
	}
	var f fields
	err = stdjson.Unmarshal(text, &f)
	if err == nil && k.Extra != "" {
		err = stdjson.Unmarshal([]byte(k.Extra), &f)
	}
	return f, err
}
