// Package ddbstream decodes the changes in a DynamoDB stream into the handler's item type.
//
//	consumer.Start(func(ctx context.Context, m consumer.Message[ddbstream.Change[Order]]) error {
//		if m.Body.Kind == ddbstream.Remove {
//			return index.Delete(ctx, m.Body.Keys.ID)
//		}
//		return index.Put(ctx, m.Body.New)
//	})
package ddbstream

import (
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/wire"
)

// Kind is what happened to an item.
type Kind string

// The kinds of change.
const (
	Insert Kind = "INSERT"
	Modify Kind = "MODIFY"
	Remove Kind = "REMOVE"
)

// Change is a change to one item. Items are decoded by the SDK's attributevalue package, so T's fields use dynamodbav tags.
type Change[T any] struct {
	Kind Kind
	// Expired is set for a Remove that was caused by the table's time to live (TTL).
	Expired bool
	// Keys has only the key attributes.
	Keys T
	// Old is nil for an Insert, and New is nil for a Remove. Either is also nil if the stream's view type leaves it out.
	Old, New *T
}

// UnmarshalJSON reads one record of a DynamoDB event.
func (c *Change[T]) UnmarshalJSON(record []byte) (err error) {
	*c = Change[T]{}
	r := &reader{rest: string(record)}
	var hasKeys bool
	for name := range r.fields {
		switch name {
		case "dynamodb":
			hasKeys, err = c.readItems(r)
		case "eventName":
			c.Kind = Kind(r.text())
		case "userIdentity":
			c.Expired = payload.IsTTLIdentity(wire.Value(r.skip()))
		default:
			r.skip()
		}
	}
	if err == nil && (r.failed || !hasKeys || c.Kind == "") {
		return errors.New("it is not a record of a DynamoDB stream, with an eventName, and with Keys and items in DynamoDB's JSON")
	}
	return err
}

func (c *Change[T]) readItems(r *reader) (hasKeys bool, failed error) {
	for name := range r.fields {
		var into any
		switch name {
		case "Keys":
			into = &c.Keys
		case "OldImage":
			into = &c.Old
		case "NewImage":
			into = &c.New
		}
		if into == nil || r.peek() == 'n' {
			r.skip()
		} else if item := r.item(); !r.failed {
			hasKeys = hasKeys || name == "Keys"
			if err := attributevalue.UnmarshalMap(item, into); err != nil {
				failed = errors.Join(failed, fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return hasKeys, failed
}
