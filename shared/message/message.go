// Package message describes a message as its source delivered it.
//
// Bytes are held in strings, which need not be UTF-8. Strings are immutable, so a handler cannot
// alter the copy that will be archived.
package message

// Message is one message, byte for byte.
type Message struct {
	// ID is the same on every retry and replay.
	ID   string
	Body string
	// Tombstone is set for a Kafka record whose value is null, not just empty.
	Tombstone bool
	// Key is a record's key, a DynamoDB item's key or an SQS message group id. On a standard queue, messages with the same key
	// are not kept in order.
	Key        string
	Attributes Attributes
	// TraceHeader is the X-Ray header that the producer sent.
	TraceHeader string
	Origin      Origin
}

// Attribute is one message attribute or header.
type Attribute struct {
	Name string
	// Type is the SQS data type with any custom label, such as "Binary.png". It is empty for a header, with one exception: a
	// RabbitMQ header that is not a string has the type "JSON", and Value holds the JSON that Lambda sent.
	Type  string
	Value string
	// Null is set for a header whose value is null, not just empty.
	Null bool
}

// Attributes are a message's attributes or headers. Kafka headers keep their order and may repeat
// a name. SQS attributes have no order, so they are sorted by name.
type Attributes []Attribute

// Get returns the value of the last attribute called name.
func (as Attributes) Get(name string) (value string, ok bool) {
	for i := len(as) - 1; i >= 0; i-- {
		if as[i].Name == name {
			return as[i].Value, true
		}
	}
	return "", false
}
