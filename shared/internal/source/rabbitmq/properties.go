package rabbitmq

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/internal/source/javabytes"
	"github.com/siding-dlq/siding/shared/message"
)

// Properties are the properties that Siding itself reads.
type Properties struct {
	MessageID string                     `json:"messageId"`
	Headers   map[string]json.RawMessage `json:"headers"`
}

// PropertiesOf reads a message's properties. One of an odd type reads as unset,
// and is still in the origin as it came.
func PropertiesOf(origin message.RabbitMQOrigin) (p Properties) {
	_ = json.Unmarshal([]byte(origin.Properties), &p)
	return p
}

// Text returns the value of a header that is a string. Lambda sends one as
// {"bytes":[…]}; a plain JSON string is taken too.
func Text(value json.RawMessage) (text string, ok bool) {
	var plain *string
	if json.Unmarshal(value, &plain) == nil && plain != nil {
		return *plain, true
	}
	var wrapped map[string]*javabytes.Bytes
	if json.Unmarshal(value, &wrapped) == nil && len(wrapped) == 1 && wrapped["bytes"] != nil {
		return string(*wrapped["bytes"]), true
	}
	return "", false
}

func attributesOf(headers map[string]json.RawMessage) (attributes message.Attributes) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		a := message.Attribute{Name: name}
		if text, isText := Text(headers[name]); isText {
			a.Value = text
		} else if a.Null = string(headers[name]) == "null"; !a.Null {
			a.Type, a.Value = "JSON", string(headers[name])
		}
		attributes = append(attributes, a)
	}
	return attributes
}

// death is an entry of x-death.
type death struct {
	message.RabbitMQDeath
	// ownExpiry is set if the message expired by its own expiration property.
	ownExpiry bool
}

// deathsOf returns the first death, and then the others from the oldest.
func deathsOf(headers map[string]json.RawMessage) (first death, later []death) {
	var entries []struct {
		Queue, Exchange, Reason json.RawMessage
		RoutingKeys             []json.RawMessage `json:"routing-keys"`
		Expiration              json.RawMessage   `json:"original-expiration"`
		Count                   int64
	}
	_ = json.Unmarshal(headers["x-death"], &entries) // what can be read of it still helps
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
	// The list has the latest first, but a repeated death moves to the front.
	queue, reason := text(headers["x-first-death-queue"]), text(headers["x-first-death-reason"])
	i := max(slices.IndexFunc(all, func(d death) bool { return d.Queue == queue && d.Reason == reason }), 0)
	first = all[i]
	return first, slices.Delete(all, i, i+1)
}

// ReplayQueue returns the queue that a dead letter is replayed to, which is normally the one in
// which it first died. A queue that the message left by its own expiration is skipped, as that is
// a delay queue. A replay has no expiration, so it would stay there for ever and block the
// messages behind it.
func ReplayQueue(origin message.RabbitMQOrigin) string {
	first, later := deathsOf(PropertiesOf(origin).Headers)
	if !first.ownExpiry {
		return origin.Death.Queue
	}
	later = slices.DeleteFunc(later, func(d death) bool { return d.ownExpiry || d.Queue == "" })
	if len(later) == 0 {
		return origin.Death.Queue
	}
	// Any other expiry may be a wait between retries.
	return later[max(slices.IndexFunc(later, func(d death) bool { return d.Reason != "expired" }), 0)].Queue
}
