package message

import "encoding/json"

// SystemAttributes are the attributes that SQS itself gives a message, such as SenderId and SequenceNumber. They are kept as
// the JSON that Lambda sent. Few handlers read them, and building a map for each message would slow every handler.
type SystemAttributes string

// Get returns an attribute's value, or "".
func (s SystemAttributes) Get(name string) string { return s.All()[name] }

// All returns the attributes by name.
func (s SystemAttributes) All() map[string]string {
	var values map[string]string
	_ = json.Unmarshal([]byte(s), &values) // SQS sends only strings; any other value reads as ""
	return values
}

// MarshalJSON writes the attributes as an object.
func (s SystemAttributes) MarshalJSON() ([]byte, error) { return Marshal(s.All()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *SystemAttributes) UnmarshalJSON(data []byte) error {
	*s = SystemAttributes(data)
	return nil
}
