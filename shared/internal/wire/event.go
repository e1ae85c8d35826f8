package wire

// Event holds the top-level fields that Kafka and RabbitMQ events share.
type Event struct {
	Source, ARN string
	wrongType   bool
}

// Read reads an event, and reports whether it is valid JSON whose fields have the right types. It calls
// the field function for each top-level name that Event does not hold. That function must consume the
// value, and report whether the value had the right type.
func (e *Event) Read(payload []byte, field func(*Reader, Name) bool) bool {
	err := Read(payload, func(r *Reader) {
		e.Expect(r.Object(func(name Name) {
			var ok bool
			switch {
			case name.Is("eventSource"):
				e.Source, ok = r.Value().Text()
			case name.Is("eventSourceArn"):
				e.ARN, ok = r.Value().Text()
			default:
				ok = field(r, name)
			}
			e.Expect(ok)
		}))
	})
	return err == nil && !e.wrongType
}

// Expect makes Read fail if rightType is false. Use it for fields that Lambda itself writes.
func (e *Event) Expect(rightType bool) { e.wrongType = e.wrongType || !rightType }
