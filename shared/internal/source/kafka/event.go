package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	json "github.com/goccy/go-json"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	sourceMSK         = "aws:kafka"
	sourceSelfManaged = "SelfManagedKafka"
)

// The event types are Siding's own because aws-lambda-go's cannot tell null from empty, drop
// unknown fields, and fail a whole event over one header.
type event struct {
	EventSource      string              `json:"eventSource"`
	ARN              string              `json:"eventSourceArn,omitempty"`
	BootstrapServers string              `json:"bootstrapServers,omitempty"`
	Records          map[string][]fields `json:"records"`
}

// Record is one record of an event.
type Record struct {
	Message message.Message
	// Stream is the event's name for the partition, such as "orders-3".
	Stream string
	// Damage names the fields that could not be decoded. They are kept unchanged in the origin's
	// Extra.
	Damage error

	identity Identity
}

// ParseEvent returns the records of a Kafka event, by partition and offset. Its
// error quotes no key, value or header.
func ParseEvent(payload []byte) ([]Record, error) {
	var e event
	if err := json.Unmarshal(payload, &e); err != nil {
		return nil, errors.New("it is not a JSON object with Kafka records by partition")
	}
	if e.EventSource != sourceMSK && e.EventSource != sourceSelfManaged {
		return nil, fmt.Errorf("its eventSource is %.40q, not %q or %q", e.EventSource, sourceMSK, sourceSelfManaged)
	}
	cluster := clusterHash(e.ARN, e.BootstrapServers)
	var records []Record
	for _, stream := range slices.Sorted(maps.Keys(e.Records)) {
		first := len(records)
		for i, f := range e.Records[stream] {
			r, err := f.record()
			if err != nil {
				return nil, fmt.Errorf("record %d of %.260q: %w", i+1, stream, err)
			}
			origin := &r.Message.Origin
			r.Stream, r.Message.ID = stream, idIn(cluster, r.identity)
			if origin.ARN = e.ARN; e.ARN == "" {
				origin.Kafka.BootstrapServers = e.BootstrapServers
			}
			records = append(records, r)
		}
		slices.SortStableFunc(records[first:], func(a, b Record) int {
			return cmp.Compare(a.Message.Origin.Kafka.Offset, b.Message.Origin.Kafka.Offset)
		})
	}
	if len(records) == 0 {
		return nil, errors.New("it has no records")
	}
	return records, nil
}

// EventOf implements source.Kind.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	k := m.Origin.Kafka
	f, err := fieldsOf(m)
	if err != nil {
		return nil, err
	}
	e := event{sourceMSK, m.Origin.ARN, k.BootstrapServers, map[string][]fields{fmt.Sprintf("%s-%d", k.Topic, k.Partition): {f}}}
	if e.ARN == "" {
		e.EventSource = sourceSelfManaged
	}
	return message.Marshal(e)
}

// Response lists the records that Lambda is to deliver again. Only a mapping in
// provisioned mode reads it.
func Response(failed []*Record) ([]byte, error) {
	type identifier struct {
		Partition string `json:"partition"`
		Offset    int64  `json:"offset"`
	}
	type failure struct {
		ID identifier `json:"itemIdentifier"`
	}
	failures := make([]failure, len(failed))
	for i, r := range failed {
		failures[i].ID = identifier{r.Stream, r.Message.Origin.Kafka.Offset}
	}
	return message.Marshal(map[string][]failure{"batchItemFailures": failures})
}
