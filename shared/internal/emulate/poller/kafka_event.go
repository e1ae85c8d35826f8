package poller

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
)

// Record is a Kafka record. A nil Key or Value is null, which Kafka distinguishes from empty.
type Record struct {
	Partition int32
	Offset    int64
	// Timestamp is in milliseconds. The broker set it if LogAppendTime is true. Otherwise the producer did.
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

// kafkaEvent is the event that Lambda builds. It shares no type with the consumer's
// parser, so that a mistake in either shows up in tests.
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

// event builds an event from as many of the records as fit in limit bytes. n is the number that fit.
func (p *Kafka) event(records []Record, limit int) (event []byte, n int) {
	e := kafkaEvent{"aws:kafka", p.ClusterARN, p.BootstrapServers, map[string][]json.RawMessage{}}
	if p.ClusterARN == "" {
		e.EventSource = "SelfManagedKafka"
	}
	size := len(encode(e)) - len(",") // no comma precedes the first partition
	var taken []Record
	texts := map[position]json.RawMessage{}
	begun := map[int32]bool{}
	for _, r := range records {
		text := encode(p.eventRecord(r))
		if size += len(",") + len(text); !begun[r.Partition] {
			size += len(`"":[]`) + len(p.stream(r))
		}
		if size > limit {
			break
		}
		taken, texts[p.position(r)], begun[r.Partition] = append(taken, r), text, true
	}
	// A record that is being retried can share a batch with later ones of its partition.
	slices.SortStableFunc(taken, func(a, b Record) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, r := range taken {
		e.Records[p.stream(r)] = append(e.Records[p.stream(r)], texts[p.position(r)])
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
	// Lambda has been seen to write a tombstone's value as null, and also to omit it. Alternate between the two.
	if r.Value != nil || r.Offset%2 == 0 {
		out.Value = &r.Value
	}
	for i, h := range r.Headers {
		out.Headers[i] = map[string][]int8{}
		if h.Value != nil { // for a null value, Lambda drops the name too
			out.Headers[i][h.Key] = signedBytes(h.Value)
		}
	}
	return out
}

// failureObject returns what Lambda writes to an S3 destination for a record that is too large for an event.
func (p *Kafka) failureObject(r Record) (key string, object []byte) {
	payload, _ := p.event([]Record{r}, math.MaxInt)
	id, offset := digest(fmt.Sprint(p.FunctionARN, p.position(r))), fmt.Sprint(r.Offset)
	return "aws/lambda/" + p.stream(r) + "/" + id, encode(map[string]any{
		"requestContext":  map[string]any{"requestId": id, "functionArn": p.FunctionARN, "condition": "MaximumPayloadSizeExceeded", "approximateInvokeCount": 0},
		"responseContext": nil, "version": "1.0", "timestamp": p.Now().UTC().Format(time.RFC3339Nano), "payload": string(payload),
		"KafkaBatchInfo": map[string]any{
			"batchSize": 1, "eventSourceArn": p.ClusterARN, "bootstrapServers": p.BootstrapServers, "payloadSize": len(payload),
			"recordsInfo": map[string]any{p.stream(r): map[string]string{"firstRecordOffset": offset, "lastRecordOffset": offset}},
		},
	})
}

// position is how a response identifies a record.
type position struct {
	stream string
	offset int64
}

func (p *Kafka) position(r Record) position { return position{p.stream(r), r.Offset} }

func parsePosition(identifier json.RawMessage) (position, error) {
	var fields map[string]json.RawMessage
	id := position{offset: -1}
	err := cmp.Or(json.Unmarshal(identifier, &fields), json.Unmarshal(fields["partition"], &id.stream), json.Unmarshal(fields["offset"], &id.offset))
	return id, err
}
