package kafka

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// EventOf implements source.Kind.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	k := m.Origin.Kafka
	f, err := fieldsOf(m)
	if err != nil {
		return nil, err
	}
	e := struct {
		EventSource      string              `json:"eventSource"`
		ARN              string              `json:"eventSourceArn,omitempty"`
		BootstrapServers string              `json:"bootstrapServers,omitempty"`
		Records          map[string][]fields `json:"records"`
	}{sourceMSK, m.Origin.ARN, k.BootstrapServers, map[string][]fields{fmt.Sprintf("%s-%d", k.Topic, k.Partition): {f}}}
	if e.ARN == "" {
		e.EventSource = sourceSelfManaged
	}
	return message.Marshal(e)
}

// fieldsOf is the reverse of recordReader.record.
func fieldsOf(m message.Message) (fields, error) {
	k := m.Origin.Kafka
	headers := make([]map[string][]int8, len(m.Attributes))
	for i, a := range m.Attributes {
		headers[i] = map[string][]int8{}
		if !a.Null {
			headers[i][a.Name] = wire.ByteListOf(a.Value)
		} else if a.Name != "" {
			headers[i][a.Name] = nil
		}
	}
	known := map[string]any{
		"topic": k.Topic, "partition": k.Partition, "offset": k.Offset,
		"timestamp": k.Timestamp, "timestampType": k.TimestampType, "headers": headers, "value": nil,
	}
	if !m.Tombstone {
		known["value"] = base64.StdEncoding.EncodeToString([]byte(m.Body))
	}
	if m.Key != "" || k.EmptyKey {
		known["key"] = base64.StdEncoding.EncodeToString([]byte(m.Key))
	}
	text, err := message.Marshal(known)
	if err != nil {
		return nil, err
	}
	var f fields
	err = json.Unmarshal(text, &f)
	if err == nil && k.Extra != "" {
		err = json.Unmarshal([]byte(k.Extra), &f)
	}
	return f, err
}
