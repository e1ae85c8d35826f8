package payload

import (
	"encoding/json"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/message"
)

// ChangeItems are the fields of an opened DynamoDB record that hold an item.
var ChangeItems = []string{"keys", "old", "new"}

// IsTTLIdentity reports whether a DynamoDB record's userIdentity shows that the table's time to live deleted the item.
func IsTTLIdentity(identity wire.Value) bool {
	return wire.Field(identity, []string{"principalId"}).Scalar() == "dynamodb.amazonaws.com"
}

// typedValue is an attribute's value in DynamoDB's JSON. One field is set, or none for NULL.
type typedValue struct {
	S, B   *string
	N      *json.Number
	BOOL   *bool
	SS, BS []string
	NS     []json.Number
	L      []typedValue
	M      map[string]typedValue
}

// openDynamoDBRecord returns a record of DynamoDB Streams as plain JSON, with the fields of a ddbstream.Change.
func openDynamoDBRecord(text []byte) (content, bool) {
	var record struct {
		EventName, EventSource string
		UserIdentity           json.RawMessage
		DynamoDB               struct{ Keys, OldImage, NewImage map[string]typedValue }
	}
	if json.Unmarshal(text, &record) != nil || record.EventSource != "aws:dynamodb" || record.DynamoDB.Keys == nil {
		return content{}, false
	}
	images := record.DynamoDB
	plain, err := message.Marshal(struct {
		Kind    string         `json:"kind"`
		Expired bool           `json:"expired"`
		Keys    map[string]any `json:"keys"`
		Old     map[string]any `json:"old,omitempty"`
		New     map[string]any `json:"new,omitempty"`
	}{record.EventName, IsTTLIdentity(wire.Value(record.UserIdentity)), plainItem(images.Keys), plainItem(images.OldImage), plainItem(images.NewImage)})
	return holding(plain), err == nil
}

func plainItem(typed map[string]typedValue) map[string]any {
	item := make(map[string]any, len(typed))
	for name, value := range typed {
		item[name] = value.plain()
	}
	return item
}

// plain returns v as an ordinary JSON value. A number keeps its digits, binary data stays in base64, and a set becomes a list.
func (v typedValue) plain() any {
	switch {
	case v.S != nil:
		return v.S
	case v.N != nil:
		return v.N
	case v.B != nil:
		return v.B
	case v.BOOL != nil:
		return v.BOOL
	case v.SS != nil:
		return v.SS
	case v.NS != nil:
		return v.NS
	case v.BS != nil:
		return v.BS
	case v.M != nil:
		return plainItem(v.M)
	case v.L != nil:
		list := make([]any, len(v.L))
		for i, element := range v.L {
			list[i] = element.plain()
		}
		return list
	default:
		return nil
	}
}
