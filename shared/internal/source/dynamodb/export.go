package dynamodb

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

type object = map[string]any

// EventOf implements source.Kind. A masked letter's body holds the change as plain JSON, so EventOf
// rebuilds a DynamoDB record from it.
func (Kind) EventOf(m message.Message) ([]byte, error) {
	event := []byte(`{"Records":[` + m.Body + `]}`)
	if _, err := ParseEvent(event); err == nil {
		return event, nil
	}
	var plain struct {
		Kind           string
		Expired        bool
		Keys, Old, New object
	}
	decoder := json.NewDecoder(strings.NewReader(m.Body))
	if decoder.UseNumber(); decoder.Decode(&plain) != nil || plain.Keys == nil {
		return nil, fmt.Errorf("the body of message %s is not a DynamoDB record, or a whole item of it is masked", m.ID)
	}
	change := object{"SequenceNumber": m.Origin.Stream.Sequence, "ApproximateCreationDateTime": m.Origin.SentAt.Unix()}
	for name, item := range map[string]object{"Keys": plain.Keys, "OldImage": plain.Old, "NewImage": plain.New} {
		if item != nil {
			change[name] = typed(item)["M"]
		}
	}
	record := object{"eventID": m.ID, "eventName": plain.Kind, "eventSource": eventSource, "eventSourceARN": m.Origin.ARN, "dynamodb": change}
	if plain.Expired {
		record["userIdentity"] = object{"type": "Service", "principalId": "dynamodb.amazonaws.com"}
	}
	return message.Marshal(object{"Records": []object{record}})
}

// typed converts a plain value to DynamoDB's typed JSON. It cannot tell which values were sets or binary data, so those become
// lists and strings.
func typed(plain any) object {
	switch v := plain.(type) {
	case string:
		return object{"S": v}
	case json.Number:
		return object{"N": v.String()}
	case bool:
		return object{"BOOL": v}
	case []any:
		for i := range v {
			v[i] = typed(v[i])
		}
		return object{"L": v}
	case object:
		for name := range v {
			v[name] = typed(v[name])
		}
		return object{"M": v}
	default:
		return object{"NULL": true}
	}
}
