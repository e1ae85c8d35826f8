package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

const (
	sourceMSK         = "aws:kafka"
	sourceSelfManaged = "SelfManagedKafka"
)

// event is a Kafka event. aws-lambda-go's type for it cannot tell null from empty, drops unknown
// fields, and fails a whole event over one header.
type event struct {
	wire.Event
	bootstrapServers string
	records          []*stream.Record
	// checksums has the last part of each record's ID.
	checksums []uint32
	// recordErr is the error of the first record that lacks a topic, partition or offset.
	recordErr error
}

// ParseEvent returns the records of a Kafka event, by partition and offset. Its
// error quotes no key, value or header.
func ParseEvent(payload []byte) ([]*stream.Record, error) {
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
	cluster := ClusterOf(e.ARN, e.bootstrapServers)
	for i, r := range e.records {
		origin := &r.Message.Origin
		r.Message.ID = cluster.id(origin.Kafka.Topic, origin.Kafka.Partition, origin.Kafka.Offset, e.checksums[i])
		if origin.ARN = e.ARN; e.ARN == "" {
			origin.Kafka.BootstrapServers = e.bootstrapServers
		}
	}
	slices.SortStableFunc(e.records, func(a, b *stream.Record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Message.Origin.Kafka.Offset, b.Message.Origin.Kafka.Offset))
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
		return r.Object(func(partition wire.Name) { e.readPartition(&records, string(partition)) })
	default:
		r.Value()
		return true
	}
}

func (e *event) readPartition(r *recordReader, partition string) {
	var count int
	e.Expect(r.Array(func() {
		count++
		if record, checksum, err := r.record(partition); err == nil {
			e.records, e.checksums = append(e.records, record), append(e.checksums, checksum)
		} else if e.recordErr == nil {
			e.recordErr = fmt.Errorf("record %d of %.260q: %w", count, partition, err)
		}
	}))
}

type responder settings.Kafka

// respond implements stream.Config.Respond. It lists the records that Lambda is to deliver again.
func (k responder) respond(resend []*stream.Record) ([]byte, bool) {
	type identifier struct {
		Partition string `json:"partition"`
		Offset    int64  `json:"offset"`
	}
	type failure struct {
		ID identifier `json:"itemIdentifier"`
	}
	failures := make([]failure, len(resend))
	for i, r := range resend {
		// Fail the whole batch if a partial response is unsafe. An on-demand mapping would commit a listed record. For a
		// provisioned mapping, AWS does not promise to retry a listed record before its key's later records.
		if !k.Provisioned || (k.Ordered && r.Message.Key != "") {
			return nil, false
		}
		failures[i].ID = identifier{r.Partition, r.Message.Origin.Kafka.Offset}
	}
	response, _ := message.Marshal(map[string][]failure{"batchItemFailures": failures}) // it has only text and numbers
	return response, true
}
