package message

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// storedMessage is a message's JSON form. Each byte string has two possible fields, such as body and body_base64. Text goes in
// the plain field, so that people and Athena can read it. Other bytes go in the base64 field. A null value uses neither.
type storedMessage struct {
	ID          string            `json:"id"`
	Body        *string           `json:"body,omitempty"`
	BodyBase64  []byte            `json:"body_base64,omitempty"`
	Tombstone   bool              `json:"tombstone,omitempty"`
	Key         string            `json:"key,omitempty"`
	KeyBase64   []byte            `json:"key_base64,omitempty"`
	Attributes  []storedAttribute `json:"attributes,omitempty"`
	TraceHeader string            `json:"trace_header,omitempty"`
	Origin      Origin            `json:"origin"`
}

type storedAttribute struct {
	Name        string  `json:"name"`
	Type        string  `json:"type,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// MarshalJSON writes the stored form, which docs/reference/formats.md describes.
func (m Message) MarshalJSON() ([]byte, error) {
	stored := storedMessage{ID: m.ID, TraceHeader: m.TraceHeader, Origin: m.Origin}
	if stored.Tombstone = m.Tombstone; !m.Tombstone {
		stored.Body, stored.BodyBase64 = split(m.Body)
	}
	if IsText(m.Key) {
		stored.Key = m.Key
	} else {
		stored.KeyBase64 = []byte(m.Key)
	}
	for _, a := range m.Attributes {
		attribute := storedAttribute{Name: a.Name, Type: a.Type}
		if !a.Null {
			attribute.Value, attribute.ValueBase64 = split(a.Value)
		}
		stored.Attributes = append(stored.Attributes, attribute)
	}
	return Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (m *Message) UnmarshalJSON(data []byte) error {
	var stored storedMessage
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*m = Message{
		ID:          stored.ID,
		Body:        join(stored.Body, stored.BodyBase64),
		Tombstone:   stored.Tombstone,
		Key:         stored.Key + string(stored.KeyBase64),
		TraceHeader: stored.TraceHeader,
		Origin:      stored.Origin,
	}
	for _, a := range stored.Attributes {
		null := a.Value == nil && a.ValueBase64 == nil
		m.Attributes = append(m.Attributes, Attribute{Name: a.Name, Type: a.Type, Value: join(a.Value, a.ValueBase64), Null: null})
	}
	return nil
}

// IsText reports whether s is UTF-8 with no control character but tab, LF and CR.
func IsText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r'
	})
}

// Marshal encodes v as one line of JSON that SQS accepts as a body, no matter what text v holds. It does not escape <, > and &,
// because each would become six bytes.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	line := bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	// These are the only characters that JSON leaves unescaped and SQS refuses.
	for bare, escaped := range map[string]string{"\ufffe": `\ufffe`, "\uffff": `\uffff`} {
		if bytes.Contains(line, []byte(bare)) {
			line = bytes.ReplaceAll(line, []byte(bare), []byte(escaped))
		}
	}
	return line, nil
}

func split(s string) (text *string, binary []byte) {
	if IsText(s) {
		return &s, nil
	}
	return nil, []byte(s)
}

func join(text *string, binary []byte) string {
	if text != nil {
		return *text
	}
	return string(binary)
}
