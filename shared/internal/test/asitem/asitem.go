// Package asitem carries any body through a DynamoDB stream, so that one suite can test it beside the other sources.
package asitem

import (
	"encoding/json"

	"github.com/siding-dlq/siding/shared/message"
)

// Holding returns what memstack takes for an insert of an item that holds m's key and body.
func Holding(m message.Message) message.Message {
	type object = map[string]any
	id, body := object{"S": m.Key}, object{"S": m.Body}
	if !message.IsText(m.Body) {
		body = object{"B": []byte(m.Body)}
	}
	change, _ := message.Marshal(object{"Keys": object{"id": id}, "NewImage": object{"id": id, "body": body}}) // it has only text and bytes
	return message.Message{Body: string(change)}
}

// Body returns the body that a record of such an insert holds. It returns any other text unchanged.
func Body(record string) string {
	var r struct {
		DynamoDB *struct {
			NewImage struct {
				Body struct {
					S string
					B []byte
				}
			}
		}
	}
	if json.Unmarshal([]byte(record), &r) != nil || r.DynamoDB == nil {
		return record
	}
	return r.DynamoDB.NewImage.Body.S + string(r.DynamoDB.NewImage.Body.B)
}
