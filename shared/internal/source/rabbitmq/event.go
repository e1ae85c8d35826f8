package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/source/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const eventSource = "aws:rmq"

// Record is one message of an event.
type Record struct {
	// Delivery holds the message, which is too large to copy for each record.
	engine.Delivery
	// Stream is the event's name for the queue, such as "orders::/".
	Stream string
	// Damage is set if the body could not be decoded, and is kept as it came.
	Damage error
}

// event is a RabbitMQ event. aws-lambda-go's type for it rounds large integers and turns unset
// properties into zeros.
type event struct {
	wire.Event
	records []*Record
	// body is reused for each message.
	body []byte
}

// ParseEvent returns the messages of a RabbitMQ event, in each queue's order.
// Its error quotes no message.
func ParseEvent(payload []byte) ([]*Record, error) {
	var e event
	switch {
	case !e.Read(payload, e.readField):
		return nil, errors.New("it is not a JSON object with RabbitMQ messages by queue")
	case e.Source != eventSource:
		return nil, fmt.Errorf("its eventSource is %.40q, not %q", e.Source, eventSource)
	case len(e.records) == 0:
		return nil, errors.New("it has no messages")
	}
	for _, r := range e.records {
		r.Message.Origin.ARN = e.ARN
	}
	slices.SortStableFunc(e.records, func(a, b *Record) int { return strings.Compare(a.Stream, b.Stream) })
	return e.records, nil
}

func (e *event) readField(r *wire.Reader, name wire.Name) bool {
	if !name.Is("rmqMessagesByQueue") {
		r.Value()
		return true
	}
	return r.Object(func(name wire.Name) {
		stream := string(name)
		e.Expect(r.Array(func() { e.records = append(e.records, e.readRecord(r, stream)) }))
	})
}

func (e *event) readRecord(r *wire.Reader, stream string) *Record {
	record := &Record{Stream: stream}
	m, origin := &record.Message, &record.Message.Origin.RabbitMQ
	m.Origin.Source, origin.Queue = message.RabbitMQ, stream
	// From the right: a queue's name may have colons, and a virtual host's seldom does.
	if i := strings.LastIndex(stream, "::"); i >= 0 {
		origin.Queue, origin.VirtualHost = stream[:i], stream[i+2:]
	}
	var p properties
	var data wire.Value
	e.Expect(r.Object(func(name wire.Name) {
		switch {
		case name.Is("basicProperties"):
			if origin.Properties = r.Compact(r.Capture(func() { p = readProperties(r) })); origin.Properties == "null" {
				origin.Properties = ""
			}
		case name.Is("redelivered"):
			value := r.Value()
			origin.Redelivered = string(value) == "true"
			e.Expect(origin.Redelivered || string(value) == "false" || value.IsNull())
		case name.Is("data"):
			data = r.Value()
		default:
			r.Value()
		}
	}))
	var ok bool
	if e.body, ok = data.Base64(e.body); !ok && data != nil {
		e.body, record.Damage = append(e.body, bytes.Trim(data, `"`)...), errors.New("its data is not base64")
	}
	first, _ := deathsOf(p.headers)
	origin.Death, record.RandomID = first.RabbitMQDeath, p.messageID == ""
	m.ID, m.Body, m.Attributes = ID(p.messageID, origin.Death.Queue, e.body), string(e.body), p.headers
	return record
}

// EventOf implements source.Kind.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	origin := m.Origin.RabbitMQ
	type delivery struct {
		Properties  json.RawMessage `json:"basicProperties"`
		Redelivered bool            `json:"redelivered"`
		Data        []byte          `json:"data"`
	}
	d := delivery{json.RawMessage(cmp.Or(origin.Properties, "null")), origin.Redelivered, []byte(m.Body)}
	return message.Marshal(struct {
		EventSource string                `json:"eventSource"`
		ARN         string                `json:"eventSourceArn"`
		Queues      map[string][]delivery `json:"rmqMessagesByQueue"`
	}{eventSource, m.Origin.ARN, map[string][]delivery{origin.Queue + "::" + origin.VirtualHost: {d}}})
}
