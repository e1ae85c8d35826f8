package consumertest

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/siding-dlq/siding/shared/internal/emulate/dynamo"
	"github.com/siding-dlq/siding/shared/message"
)

// Change is a change to a DynamoDB item. Its values are structs or maps, which the SDK's attributevalue
// package encodes.
type Change struct {
	// Keys has only the item's key attributes, such as map[string]string{"id": "o1"}.
	Keys any
	// Leave Old unset for an insert. Leave New unset for a delete.
	Old, New any
	// Expired marks a delete as caused by the table's time to live (TTL).
	Expired bool
}

// bodyOf encodes a change as the message body that memstack expects.
func (c *Consumer) bodyOf(in Change) (string, error) {
	if stream := c.stack.Settings.Stream; stream == nil || stream.Source != message.DynamoDB {
		return "", errors.New("a Change needs a consumer of a DynamoDB stream: use FromStage, or WithSettings with dynamodb.stream")
	}
	if in.Keys == nil || (in.Old == nil && in.New == nil) || (in.Expired && in.New != nil) {
		return "", errors.New("a Change needs Keys, and Old or New; one that is Expired has no New")
	}
	change := dynamo.Change{Expired: in.Expired}
	for into, value := range map[*json.RawMessage]any{&change.Keys: in.Keys, &change.OldImage: in.Old, &change.NewImage: in.New} {
		if value == nil {
			continue
		}
		item, err := attributevalue.MarshalMap(value)
		if err == nil {
			*into, err = attributevalue.MarshalMapJSON(item)
		}
		if err != nil {
			return "", fmt.Errorf("encode a %T as an item: %w", value, err)
		}
	}
	text, err := json.Marshal(change)
	return string(text), err
}
