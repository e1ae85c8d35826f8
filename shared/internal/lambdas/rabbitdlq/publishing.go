package rabbitdlq

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq"
	"github.com/siding-dlq/siding/shared/internal/source/rabbitmq/rabbitclient"
	"github.com/siding-dlq/siding/shared/message"
)

// properties are a message's AMQP properties in a Lambda event. The expiration is left out, so that a
// replay does not expire again.
type properties struct {
	ContentType, ContentEncoding string
	DeliveryMode, Priority       uint8
	CorrelationID, ReplyTo       string
	MessageID, Timestamp         string
	Type, UserID, AppID          string
	Headers                      map[string]json.RawMessage
}

// publishingOf rebuilds the AMQP message from the form in which Lambda delivered it.
func publishingOf(m message.Message, replay int) (amqp.Publishing, error) {
	var p properties
	if text := m.Origin.RabbitMQ.Properties; text != "" {
		if err := json.Unmarshal([]byte(text), &p); err != nil {
			return amqp.Publishing{}, fmt.Errorf("read the message's properties: %w", err)
		}
	}
	sent, ok := timeOf(p.Timestamp)
	if !ok && p.Timestamp != "" {
		return amqp.Publishing{}, errors.New("the message's timestamp is not in the form that Lambda writes")
	}
	maps.DeleteFunc(p.Headers, func(name string, _ json.RawMessage) bool { return isDroppedOnReplay(name) })
	headers := tableOf(p.Headers)
	headers[rabbitmq.ReplayHeader] = rabbitmq.ReplayMark(m.ID, replay)
	return amqp.Publishing{
		Body: []byte(m.Body), Headers: headers, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
		DeliveryMode: p.DeliveryMode, Priority: p.Priority, CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo,
		MessageId: p.MessageID, Timestamp: sent, Type: p.Type, UserId: p.UserID, AppId: p.AppID,
	}, nil
}

// isDroppedOnReplay reports whether a header is about the earlier delivery. Before version 4, RabbitMQ appends to any x-death
// header that a published message already has. It would then confuse a second failure with the first, or drop the message as a
// cycle. Consumers also count retries by that header.
func isDroppedOnReplay(header string) bool {
	return slices.Contains([]string{"x-death", "x-delivery-count", message.AttributeExpiresAt}, header) ||
		strings.HasPrefix(header, "x-first-death-") || strings.HasPrefix(header, "x-last-death-") ||
		slices.Contains(rabbitclient.RoutingHeaders, header)
}

func tableOf(fields map[string]json.RawMessage) amqp.Table {
	table := make(amqp.Table, len(fields))
	for name, value := range fields {
		table[name] = fieldOf(value)
	}
	return table
}

// fieldOf converts a header's value, which must be valid JSON, to its AMQP type. The event does not give a number's width, so
// fieldOf picks the width that most clients would use.
func fieldOf(value json.RawMessage) any {
	if text, isText := rabbitmq.Text(value); isText {
		if t, isTime := timeOf(text); isTime && value[0] == '"' { // Lambda delivers a string as bytes, so quoted text may be a timestamp
			return t
		}
		return text
	}
	switch value[0] {
	case 'n':
		return nil
	case 't', 'f':
		return value[0] == 't'
	case '{':
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(value, &fields)
		return tableOf(fields)
	case '[':
		if data, isBytes := bytesOf(value); isBytes {
			return data
		}
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items)
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = fieldOf(item)
		}
		return list
	}
	if n, err := strconv.ParseInt(string(value), 10, 32); err == nil {
		return int32(n)
	}
	if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return n
	}
	f, _ := strconv.ParseFloat(string(value), 64)
	return f
}

// bytesOf reads a byte array, which is how .NET producers often send text. A list
// of small integers looks the same in an event, and is much rarer.
func bytesOf(value json.RawMessage) (data []byte, ok bool) {
	var signed []*int8
	if json.Unmarshal(value, &signed) != nil || len(signed) == 0 || slices.Contains(signed, nil) {
		return nil, false
	}
	for _, b := range signed {
		data = append(data, byte(*b))
	}
	return data, true
}

// timeOf reads a time as Java writes it. The text has no zone, so UTC is assumed. Newer versions of Java put a narrow space
// before AM or PM. The year is parsed separately, because it has five digits if the producer gave milliseconds instead of
// seconds.
func timeOf(text string) (time.Time, bool) {
	parts := strings.Split(strings.ReplaceAll(text, "\u202f", " "), ", ")
	if len(parts) != 3 {
		return time.Time{}, false
	}
	const leapYear = 2000
	year, yearErr := strconv.Atoi(parts[1])
	t, err := time.Parse("Jan 2 2006 3:04:05 PM", fmt.Sprint(parts[0], " ", leapYear, " ", parts[2]))
	if err != nil || yearErr != nil {
		return time.Time{}, false
	}
	return t.AddDate(year-leapYear, 0, 0), true
}
