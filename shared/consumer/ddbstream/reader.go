package ddbstream

import (
	"encoding/base64"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/siding-dlq/siding/shared/internal/wire"
)

// reader reads DynamoDB's JSON in one pass. The format has several tokens for each value, so a general decoder would take most
// of a record's CPU. The input must be valid JSON. The returned strings share the input's memory.
type reader struct {
	rest   string
	failed bool
}

// expect returns ok. If ok is false, it marks the reader as failed and drops the remaining input.
func (r *reader) expect(ok bool) bool {
	if !ok {
		r.rest, r.failed = "", true
	}
	return ok
}

// peek returns the first byte of the next token, or 0 at the end.
func (r *reader) peek() byte {
	for ; r.rest != ""; r.rest = r.rest[1:] {
		if c := r.rest[0]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

func (r *reader) take(token byte) bool {
	if r.peek() != token {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// fields yields the field names of an object. The loop's body must consume each field's value.
func (r *reader) fields(yield func(name string) bool) {
	for r.expect(r.take('{')); !r.failed && !r.take('}'); {
		if !yield(r.text()) {
			return
		}
	}
}

func list[T any](r *reader, element func() T) []T {
	all := []T{}
	for r.expect(r.take('[')); !r.failed && !r.take(']'); {
		all = append(all, element())
	}
	return all
}

func (r *reader) text() string {
	if !r.expect(r.peek() == '"') {
		return ""
	}
	escaped := false
	for i := 1; i < len(r.rest); i++ {
		switch r.rest[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			quoted := r.rest[:i+1]
			if r.rest = r.rest[i+1:]; escaped {
				return wire.Value(quoted).Scalar()
			}
			return quoted[1:i]
		}
	}
	r.expect(false)
	return ""
}

// skip consumes any value, and returns it as it is written.
func (r *reader) skip() string {
	first := r.peek()
	from := r.rest
	switch first {
	case '{':
		for range r.fields {
			r.skip()
		}
	case '[':
		list(r, r.skip)
	case '"':
		r.text()
	default:
		if end := strings.IndexAny(r.rest, ",]} \t\r\n"); r.expect(end > 0) {
			r.rest = r.rest[end:]
		}
	}
	return from[:len(from)-len(r.rest)]
}

func (r *reader) binary() []byte {
	data, err := base64.StdEncoding.DecodeString(r.text())
	r.expect(err == nil)
	return data
}

func (r *reader) boolean() bool {
	value := r.skip()
	return r.expect(value == "true" || value == "false") && value == "true"
}

func (r *reader) item() map[string]types.AttributeValue {
	item := map[string]types.AttributeValue{}
	for name := range r.fields {
		item[name] = r.value()
	}
	return item
}

func (r *reader) value() (value types.AttributeValue) {
	r.expect(r.take('{'))
	switch r.text() {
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
	}
	r.expect(value != nil && r.take('}'))
	return value
}
