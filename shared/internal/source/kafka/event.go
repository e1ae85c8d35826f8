package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const (
	sourceMSK         = "aws:kafka"
	sourceSelfManaged = "SelfManagedKafka"
)

// Record is one record of an event.
type Record struct {
	// Delivery holds the message, which is too large to copy for each record.
	engine.Delivery
	// Stream is the event's name for the partition, such as "orders-3".
	Stream string
	// Damage names the fields that could not be decoded. They are kept unchanged in the origin's
	// Extra.
	Damage error

	// checksum is the last part of the message's ID.
	checksum uint32
}

// event is a Kafka event. aws-lambda-go's type for it cannot tell null from empty, drops unknown
// fields, and fails a whole event over one header.
type event struct {
	wire.Event
	bootstrapServers string
	records          []*Record
	// recordErr is the error of the first record that lacks a topic, partition or offset.
	recordErr error
}

// ParseEvent returns the records of a Kafka event, by partition and offset. Its
// error quotes no key, value or header.
func ParseEvent(payload []byte) ([]*Record, error) {
	var e event
	switch {
	case !e.Read(payload, e.readField):
		return nil, errors.New("it is not a JSON object with Kafka records by partition")
	case e.Source != sourceMSK && e.Source != sourceSelfManaged:
		return nil, fmt.Errorf("its eventSource is %.40q, not %q or %q", e.Source, sourceMSK, sourceSelfManaged)
	case e.recordErr != nil:
		return nil, e.recordErr
	case len(e.records) == 0:
		return nil, errors.New("it has no records")
	}
	cluster := clusterHash(e.ARN, e.bootstrapServers)
	for _, r := range e.records {
		origin := &r.Message.Origin
		r.Message.ID = idIn(cluster, origin.Kafka.Topic, origin.Kafka.Partition, origin.Kafka.Offset, r.checksum)
		if origin.ARN = e.ARN; e.ARN == "" {
			origin.Kafka.BootstrapServers = e.bootstrapServers
		}
	}
	slices.SortStableFunc(e.records, func(a, b *Record) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Message.Origin.Kafka.Offset, b.Message.Origin.Kafka.Offset))
	})
	return e.records, nil
}

func (e *event) readField(r *wire.Reader, name wire.Name) (ok bool) {
	switch {
	case name.Is("bootstrapServers"):
		e.bootstrapServers, ok = r.Value().Text()
		return ok
	case name.Is("records"):
		records := recordReader{Reader: r}
		return r.Object(func(stream wire.Name) { e.readStream(&records, string(stream)) })
	default:
		r.Value()
		return true
	}
}

func (e *event) readStream(r *recordReader, stream string) {
	var count int
	e.Expect(r.Array(func() {
		count++
		if record, err := r.record(stream); err == nil {
			e.records = append(e.records, record)
		} else if e.recordErr == nil {
			e.recordErr = fmt.Errorf("record %d of %.260q: %w", count, stream, err)
		}
	}))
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
