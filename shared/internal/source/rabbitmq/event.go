package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/source/stream"
	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

const eventSource = "aws:rmq"

// partition names the ledger's crash marker for this source. A single name is enough, because a RabbitMQ mapping has one queue
// and runs one invocation at a time.
const partition = "rabbitmq"

// event is a RabbitMQ event. aws-lambda-go has a type for this, but that type rounds large integers and turns unset properties
// into zeros.
type event struct {
	wire.Event
	records []*stream.Record
	// body is reused for each message.
	body []byte
}

// ParseEvent returns the messages of a RabbitMQ event, in each queue's order.
// Its error quotes no message.
func ParseEvent(payload []byte) ([]*stream.Record, error) {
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
	return e.records, nil
}

func (e *event) readField(r *wire.Reader, name wire.Name) bool {
	if !name.Is("rmqMessagesByQueue") {
		r.Value()
		return true
	}
	return r.Object(func(name wire.Name) {
		queue := string(name)
		e.Expect(r.Array(func() { e.records = append(e.records, e.readRecord(r, queue)) }))
	})
}

func (e *event) readRecord(r *wire.Reader, queue string) *stream.Record {
	record := &stream.Record{Partition: partition}
	m, origin := &record.Message, &record.Message.Origin.RabbitMQ
	m.Origin.Source, origin.Queue = message.RabbitMQ, queue
	// Split at the last "::", because a queue's name may have colons, and a virtual host's seldom does.
	if i := strings.LastIndex(queue, "::"); i >= 0 {
		origin.Queue, origin.VirtualHost = queue[:i], queue[i+2:]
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
	origin.Death, record.Redelivered = first.RabbitMQDeath, origin.Redelivered
	record.RandomID, record.SharesID = p.messageID == "", p.messageID != ""
	m.ID, m.Body, m.Attributes = ID(p.messageID, origin.Death.Queue, e.body), string(e.body), p.headers
	return record
}

// respond implements stream.Config.Respond. Lambda ignores the response, and acknowledges either the whole batch or none of it.
// Only `siding invoke` reads the response.
func respond(resend []*stream.Record) ([]byte, bool) {
	return []byte(`{"batchItemFailures":[]}`), len(resend) == 0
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
