package poller

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// rabbitEvent is the event that Lambda builds. It shares no type with the consumer's
// parser, so that a mistake in either shows up in tests.
type rabbitEvent struct {
	EventSource string                       `json:"eventSource"`
	ARN         string                       `json:"eventSourceArn"`
	Queues      map[string][]json.RawMessage `json:"rmqMessagesByQueue"`
}

type rabbitMessage struct {
	Properties  map[string]any `json:"basicProperties"`
	Redelivered bool           `json:"redelivered"`
	Data        []byte         `json:"data"`
}

func (p *RabbitMQ) event(messages []json.RawMessage) []byte {
	stream := p.Queue.Queue + "::" + p.Queue.VirtualHost
	return encode(rabbitEvent{"aws:rmq", p.Queue.BrokerARN, map[string][]json.RawMessage{stream: messages}})
}

// rabbitJSON returns a delivery as it appears in an event. The AMQP client cannot tell a
// zero property from an unset one, so both become null.
func rabbitJSON(d amqp.Delivery) json.RawMessage {
	properties := map[string]any{
		"contentType": orNull(d.ContentType), "contentEncoding": orNull(d.ContentEncoding), "headers": nil,
		"deliveryMode": orNull(d.DeliveryMode), "priority": orNull(d.Priority),
		"correlationId": orNull(d.CorrelationId), "replyTo": orNull(d.ReplyTo), "expiration": orNull(d.Expiration),
		"messageId": orNull(d.MessageId), "timestamp": nil, "type": orNull(d.Type),
		"userId": orNull(d.UserId), "appId": orNull(d.AppId), "clusterId": nil, "bodySize": len(d.Body),
	}
	if d.Headers != nil {
		properties["headers"] = asJava(d.Headers)
	}
	if !d.Timestamp.IsZero() {
		properties["timestamp"] = asJava(d.Timestamp)
	}
	return encode(rabbitMessage{properties, d.Redelivered, append([]byte{}, d.Body...)})
}

func orNull[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

// asJava returns a header's value as Lambda writes it. AWS documents only strings,
// integers and times, which match the JSON form of RabbitMQ's Java client. The
// other types are assumed to match it too.
func asJava(field any) any {
	switch v := field.(type) {
	case string:
		return map[string]any{"bytes": asJava([]byte(v))}
	case []byte:
		return signedBytes(v)
	case time.Time:
		return v.UTC().Format("Jan 2, 2006, 3:04:05 PM")
	case float32:
		return javaFloat(float64(v), 32)
	case float64:
		return javaFloat(v, 64)
	case amqp.Decimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return json.Number(new(big.Rat).SetFrac(big.NewInt(int64(v.Value)), unit).FloatString(int(v.Scale)))
	case amqp.Table:
		table := make(map[string]any, len(v))
		for name, item := range v {
			table[name] = asJava(item)
		}
		return table
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = asJava(item)
		}
		return list
	default: // an integer, a boolean or null
		return v
	}
}

// javaFloat formats a float as Java does: always with a point or an exponent.
func javaFloat(f float64, bits int) any {
	text := strconv.FormatFloat(f, 'G', -1, bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return text // JSON has no such number
	}
	if !strings.ContainsAny(text, ".E") {
		text += ".0"
	}
	return json.Number(text)
}
