package poller

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Record is a Kafka record. A nil Key or Value is null, which is not empty.
type Record struct {
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds. It is the producer's, unless LogAppendTime is set.
	Timestamp     int64
	LogAppendTime bool
	Key, Value    []byte
	Headers       []Header
}

// Header is a record's header. A nil Value is null.
type Header struct {
	Key   string
	Value []byte
}

// These types share nothing with the consumer's, so that each checks the other.
type kafkaEvent struct {
	EventSource      string                       `json:"eventSource"`
	ARN              string                       `json:"eventSourceArn,omitempty"`
	BootstrapServers string                       `json:"bootstrapServers"`
	Records          map[string][]json.RawMessage `json:"records"`
}

type kafkaRecord struct {
	Topic         string              `json:"topic"`
	Partition     int32               `json:"partition"`
	Offset        int64               `json:"offset"`
	Timestamp     int64               `json:"timestamp"`
	TimestampType string              `json:"timestampType"`
	Key           []byte              `json:"key,omitzero"`
	Value         *[]byte             `json:"value,omitzero"`
	Headers       []map[string][]int8 `json:"headers"`
}

func (p *Kafka) stream(r Record) string { return fmt.Sprintf("%s-%d", p.Topic, r.Partition) }

// event returns an event of as many of the records as fit, and how many.
func (p *Kafka) event(records []Record) (event []byte, n int) {
	e := kafkaEvent{"aws:kafka", p.ClusterARN, p.BootstrapServers, map[string][]json.RawMessage{}}
	if p.ClusterARN == "" {
		e.EventSource = "SelfManagedKafka"
	}
	size := len(encode(e)) - len(",") // the first partition has none before it
	var taken []Record
	texts := map[pair]json.RawMessage{}
	begun := map[int32]bool{}
	for _, r := range records {
		text := encode(p.eventRecord(r))
		if size += len(",") + len(text); !begun[r.Partition] {
			size += len(`"":[]`) + len(p.stream(r))
		}
		if size > MaxEventBytes {
			break
		}
		taken, texts[p.pair(r)], begun[r.Partition] = append(taken, r), text, true
	}
	// A listed record can share a batch with later ones of its partition.
	slices.SortStableFunc(taken, func(a, b Record) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, r := range taken {
		e.Records[p.stream(r)] = append(e.Records[p.stream(r)], texts[p.pair(r)])
	}
	return encode(e), len(taken)
}

func (p *Kafka) eventRecord(r Record) kafkaRecord {
	out := kafkaRecord{
		Topic: p.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, TimestampType: "CREATE_TIME",
		Key: r.Key, Headers: make([]map[string][]int8, len(r.Headers)),
	}
	if r.LogAppendTime {
		out.TimestampType = "LOG_APPEND_TIME"
	}
	// Lambda has been seen to give a tombstone's value as null and to leave it out.
	if r.Value != nil || r.Offset%2 == 0 {
		out.Value = &r.Value
	}
	for i, h := range r.Headers {
		out.Headers[i] = map[string][]int8{}
		if h.Value == nil {
			continue // Lambda drops the name too
		}
		signed := make([]int8, len(h.Value))
		for j, b := range h.Value {
			signed[j] = int8(b)
		}
		out.Headers[i][h.Key] = signed
	}
	return out
}

// pair is how a response names a record.
type pair struct {
	stream string
	offset int64
}

func (p *Kafka) pair(r Record) pair { return pair{p.stream(r), r.Offset} }

// failures returns the records that a response lists, for a provisioned mapping.
func (p *Kafka) failures(batch []Record, response []byte) ([]Record, error) {
	identifiers, err := listedIn(response)
	if err != nil || len(identifiers) == 0 {
		return nil, err
	}
	failed := make(map[pair]bool, len(batch))
	for _, r := range batch {
		failed[p.pair(r)] = false
	}
	for i, identifier := range identifiers {
		var fields map[string]json.RawMessage
		id := pair{offset: -1}
		err := cmp.Or(json.Unmarshal(identifier, &fields), json.Unmarshal(fields["partition"], &id.stream), json.Unmarshal(fields["offset"], &id.offset))
		if _, inBatch := failed[id]; err != nil || !inBatch {
			return nil, fmt.Errorf("%w: failure %d has no partition and offset from the batch", ErrBadResponse, i+1)
		}
		failed[id] = true
	}
	return slices.DeleteFunc(slices.Clone(batch), func(r Record) bool { return !failed[p.pair(r)] }), nil
}
