package rabbitmq

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// properties holds the AMQP properties that Siding itself reads. A property of an unexpected type is treated as unset here, but
// is kept unchanged in the message's origin.
type properties struct {
	messageID string
	// headers are sorted by name.
	headers message.Attributes
}

func propertiesOf(origin message.RabbitMQOrigin) (p properties) {
	_ = wire.Read([]byte(origin.Properties), func(r *wire.Reader) { p = readProperties(r) }) // it may have none
	return p
}

func readProperties(r *wire.Reader) (p properties) {
	r.Object(func(name wire.Name) {
		switch {
		case name.Is("messageId"):
			p.messageID, _ = r.Value().Text()
		case name.Is("headers"):
			p.headers = readHeaders(r)
		default:
			r.Value()
		}
	})
	return p
}

func readHeaders(r *wire.Reader) message.Attributes {
	headers := make(message.Attributes, 0, 8) // on the stack, unless there are more
	r.Object(func(name wire.Name) {
		a := message.Attribute{Name: string(name)}
		var isText bool
		value := r.Capture(func() { a.Value, isText = readText(r) })
		if a.Null = value.IsNull(); !isText && !a.Null {
			a.Type, a.Value = "JSON", r.Compact(value)
		}
		headers = append(headers, a)
	})
	slices.Reverse(headers) // so that a repeated name keeps its last value
	slices.SortStableFunc(headers, func(a, b message.Attribute) int { return strings.Compare(a.Name, b.Name) })
	return append(message.Attributes(nil), slices.CompactFunc(headers, func(a, b message.Attribute) bool { return a.Name == b.Name })...)
}

// Text decodes a header whose value is a string. Lambda sends such a value as {"bytes":[…]}. Text also accepts a plain JSON
// string.
func Text(value json.RawMessage) (text string, ok bool) {
	if wire.Read(value, func(r *wire.Reader) { text, ok = readText(r) }) != nil {
		return "", false
	}
	return text, ok
}

func readText(r *wire.Reader) (text string, ok bool) {
	if r.Kind() == '"' {
		return r.Value().Text()
	}
	var fields int
	r.Object(func(name wire.Name) {
		if fields++; string(name) == "bytes" && r.Kind() == '[' {
			text, ok = r.ByteList()
		} else {
			r.Value()
		}
	})
	if fields != 1 {
		return "", false
	}
	return text, ok
}

// death is an entry of x-death.
type death struct {
	message.RabbitMQDeath
	// ownExpiry is set if the message expired by its own expiration property.
	ownExpiry bool
}

// deathsOf reads the x-death header. It returns the message's first death, and its later deaths from oldest to newest.
func deathsOf(headers message.Attributes) (first death, later []death) {
	list, found := headers.Get("x-death")
	if !found {
		return death{}, nil
	}
	var entries []struct {
		Queue, Exchange, Reason json.RawMessage
		RoutingKeys             []json.RawMessage `json:"routing-keys"`
		Expiration              json.RawMessage   `json:"original-expiration"`
		Count                   int64
	}
	_ = json.Unmarshal([]byte(list), &entries) // use whatever part of it can be read
	text := func(value json.RawMessage) string {
		s, _ := Text(value)
		return s
	}
	var all []death
	for _, e := range slices.Backward(entries) {
		d := death{RabbitMQDeath: message.RabbitMQDeath{Queue: text(e.Queue), Exchange: text(e.Exchange), Reason: text(e.Reason), Count: e.Count}}
		for _, key := range e.RoutingKeys {
			d.RoutingKeys = append(d.RoutingKeys, text(key))
		}
		d.ownExpiry = d.Reason == "expired" && text(e.Expiration) != ""
		all = append(all, d)
	}
	if len(all) == 0 {
		return death{}, nil
	}
	// The header lists the latest death first, but a repeated death moves to the front. So the first death may not be last in
	// the list, and two other headers are used to find it.
	queue, _ := headers.Get("x-first-death-queue")
	reason, _ := headers.Get("x-first-death-reason")
	i := max(slices.IndexFunc(all, func(d death) bool { return d.Queue == queue && d.Reason == reason }), 0)
	first = all[i]
	return first, slices.Delete(all, i, i+1)
}

// ReplayQueue returns the queue that a dead letter is replayed to. That is normally the queue that first dead-lettered it. But
// if the message left a queue because of its own expiration property, that queue is a delay queue, and is skipped. A replay has
// no expiration, so it would stay in a delay queue for ever and block the messages behind it.
func ReplayQueue(origin message.RabbitMQOrigin) string {
	first, later := deathsOf(propertiesOf(origin).headers)
	if !first.ownExpiry {
		return origin.Death.Queue
	}
	later = slices.DeleteFunc(later, func(d death) bool { return d.ownExpiry || d.Queue == "" })
	if len(later) == 0 {
		return origin.Death.Queue
	}
	// Prefer a queue where the message did not expire, because a queue's own time to live may just be a wait between retries.
	return later[max(slices.IndexFunc(later, func(d death) bool { return d.Reason != "expired" }), 0)].Queue
}
