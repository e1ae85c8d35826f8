package rabbitmq

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

const eventSource = "aws:rmq"

// The event types are Siding's own because aws-lambda-go's round large integers and turn unset
// properties into zeros.
type event struct {
	EventSource string                   `json:"eventSource"`
	ARN         string                   `json:"eventSourceArn"`
	Queues      map[string][]wireMessage `json:"rmqMessagesByQueue"`
}

type wireMessage struct {
	Properties  json.RawMessage `json:"basicProperties"`
	Redelivered bool            `json:"redelivered"`
	Data        json.RawMessage `json:"data"`
}

// Record is one message of an event.
type Record struct {
	Message message.Message
	// Stream is the event's name for the queue, such as "orders::/".
	Stream string
	// Damage is set if the body could not be decoded, and is kept as it came.
	Damage error
}

// ParseEvent returns the messages of a RabbitMQ event, in each queue's order.
// Its error quotes no message.
func ParseEvent(payload []byte) ([]Record, error) {
	var e event
	if err := json.Unmarshal(payload, &e); err != nil {
		return nil, errors.New("it is not a JSON object with RabbitMQ messages by queue")
	}
	if e.EventSource != eventSource {
		return nil, fmt.Errorf("its eventSource is %.40q, not %q", e.EventSource, eventSource)
	}
	var records []Record
	for _, stream := range slices.Sorted(maps.Keys(e.Queues)) {
		for _, d := range e.Queues[stream] {
			records = append(records, d.record(e.ARN, stream))
		}
	}
	if len(records) == 0 {
		return nil, errors.New("it has no messages")
	}
	return records, nil
}

func (d wireMessage) record(arn, stream string) Record {
	origin := message.RabbitMQOrigin{Queue: stream, Redelivered: d.Redelivered}
	// From the right: a queue's name may have colons, and a virtual host's seldom does.
	if i := strings.LastIndex(stream, "::"); i >= 0 {
		origin.Queue, origin.VirtualHost = stream[:i], stream[i+2:]
	}
	if compact, err := message.Marshal(d.Properties); err == nil && string(compact) != "null" {
		origin.Properties = string(compact)
	}
	r := Record{Stream: stream}
	var body []byte
	if len(d.Data) > 0 && json.Unmarshal(d.Data, &body) != nil {
		body, r.Damage = []byte(strings.Trim(string(d.Data), `"`)), errors.New("its data is not base64")
	}
	properties := PropertiesOf(origin)
	first, _ := deathsOf(properties.Headers)
	origin.Death = first.RabbitMQDeath
	r.Message = message.Message{
		ID:         ID(properties.MessageID, origin.Death.Queue, body),
		Body:       string(body),
		Attributes: attributesOf(properties.Headers),
		Origin:     message.Origin{Source: message.RabbitMQ, ARN: arn, RabbitMQ: origin},
	}
	return r
}

// EventOf implements source.Kind.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	origin := m.Origin.RabbitMQ
	data, err := json.Marshal([]byte(m.Body))
	if err != nil {
		return nil, err
	}
	d := wireMessage{Redelivered: origin.Redelivered, Data: data}
	if origin.Properties != "" {
		d.Properties = json.RawMessage(origin.Properties)
	}
	return message.Marshal(event{eventSource, m.Origin.ARN, map[string][]wireMessage{origin.Queue + "::" + origin.VirtualHost: {d}}})
}
