// Package asitem wraps any message body in a DynamoDB item, so that one test suite can cover
// DynamoDB streams as well as the other sources.
package asitem

import (
	"encoding/json"

	"github.com/siding-dlq/siding/shared/message"
)

// Holding returns a message to publish to a memstack DynamoDB stream. It describes the
// insert of an item that holds m's key and body.
func Holding(m message.Message) message.Message {
	type object = map[string]any
	id, body := object{"S": m.Key}, object{"S": m.Body}
	if !message.IsText(m.Body) {
		body = object{"B": []byte(m.Body)}
	}
	change, _ := message.Marshal(object{"Keys": object{"id": id}, "NewImage": object{"id": id, "body": body}}) // it has only text and bytes
	return message.Message{Body: string(change)}
}

// Body extracts the original body from the stream record of a Holding message. It returns any other text unchanged.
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
