// Package ddbstream gives a handler of a DynamoDB stream each change in its own type.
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
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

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

// Change is a change to one item. Items are decoded by the SDK's attributevalue package, so T takes
// its dynamodbav tags.
type Change[T any] struct {
	Kind Kind
	// Expired is set for a Remove that the table's time to live made.
	Expired bool
	// Keys has only the key attributes.
	Keys T
	// Old is nil for an Insert, and New for a Remove. Either is also nil if the stream's view type leaves it out.
	Old, New *T
}

// UnmarshalJSON reads one record of a DynamoDB event.
func (c *Change[T]) UnmarshalJSON(record []byte) error {
	*c = Change[T]{}
	var failed error
	var hasKeys bool
	readImage := func(r *wire.Reader, name wire.Name) {
		var into any
		switch string(name) {
		case "Keys":
			into, hasKeys = &c.Keys, true
		case "OldImage":
			into = &c.Old
		case "NewImage":
			into = &c.New
		}
		if into == nil || r.Kind() == 'n' {
			r.Value()
		} else if err := decode(r, into); err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", name, err))
		}
	}
	err := wire.Read(record, func(r *wire.Reader) {
		r.Object(func(name wire.Name) {
			switch string(name) {
			case "dynamodb":
				r.Object(func(name wire.Name) { readImage(r, name) })
			case "eventName":
				c.Kind = Kind(r.Value().Scalar())
			case "userIdentity":
				c.Expired = payload.IsTTLIdentity(r.Value())
			default:
				r.Value()
			}
		})
	})
	if err == nil && (!hasKeys || c.Kind == "") {
		return errors.New("it is not a record of a DynamoDB stream, as it lacks eventName or dynamodb.Keys")
	}
	return errors.Join(err, failed)
}

func decode(r *wire.Reader, into any) error {
	items := itemReader{Reader: r, valid: true}
	item := items.item()
	if !items.valid {
		return errors.New("it is not an item in DynamoDB's JSON")
	}
	return attributevalue.UnmarshalMap(item, into)
}

// itemReader reads DynamoDB's JSON. It is several times faster than the SDK's reader, which builds each item twice.
type itemReader struct {
	*wire.Reader
	valid bool
}

func (r *itemReader) expect(ok bool) { r.valid = r.valid && ok }

func (r *itemReader) item() map[string]types.AttributeValue {
	item := map[string]types.AttributeValue{}
	r.expect(r.Object(func(name wire.Name) { item[string(name)] = r.value() }))
	return item
}

func (r *itemReader) value() (value types.AttributeValue) {
	r.Object(func(kind wire.Name) {
		switch string(kind) {
		case "S":
			value = &types.AttributeValueMemberS{Value: r.text()}
		case "N":
			value = &types.AttributeValueMemberN{Value: r.text()}
		case "B":
			value = &types.AttributeValueMemberB{Value: r.binary()}
		case "BOOL":
			value = &types.AttributeValueMemberBOOL{Value: r.boolean()}
		case "NULL":
			value = &types.AttributeValueMemberNULL{Value: r.boolean()}
		case "M":
			value = &types.AttributeValueMemberM{Value: r.item()}
		case "L":
			value = &types.AttributeValueMemberL{Value: list(r, r.value)}
		case "SS":
			value = &types.AttributeValueMemberSS{Value: list(r, r.text)}
		case "NS":
			value = &types.AttributeValueMemberNS{Value: list(r, r.text)}
		case "BS":
			value = &types.AttributeValueMemberBS{Value: list(r, r.binary)}
		default:
			r.Value()
		}
	})
	r.expect(value != nil)
	return value
}

func (r *itemReader) text() string {
	text, ok := r.Value().Text()
	r.expect(ok)
	return text
}

func (r *itemReader) binary() []byte {
	data, ok := r.Value().Base64([]byte{})
	r.expect(ok)
	return data
}

func (r *itemReader) boolean() bool {
	value := string(r.Value())
	r.expect(value == "true" || value == "false")
	return value == "true"
}

func list[T any](r *itemReader, element func() T) []T {
	all := []T{}
	r.expect(r.Array(func() { all = append(all, element()) }))
	return all
}
