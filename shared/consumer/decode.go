package consumer

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/wire"
)

// decoderFor returns the function that decodes bodies into a T.
func decoderFor[T any]() func(raw string, body *T) error {
	t := reflect.TypeFor[T]()
	if t == reflect.TypeFor[[]byte]() {
		return func(raw string, body *T) error {
			*any(body).(*[]byte) = []byte(raw)
			return nil
		}
	}
	// Decoding is most of a healthy message's cost, and go-json does it several times faster than encoding/json. The two
	// libraries differ on some struct tags: for example, only one accepts "Inf" with `,string`. They also differ on a null that
	// overwrites a []byte. A type with such a tag or field is left to encoding/json.
	d := &jsonDecoder[T]{unmarshal: unmarshalCopy}
	if decodesAlike(t, map[reflect.Type]bool{}) {
		d.unmarshal = wire.Unmarshal // it makes its own copy of the text
	}
	for i := range d.accepts {
		d.accepts[i].Store(t.Size() == 0) // struct{} ignores every body, so it accepts any wrapper
	}
	return func(raw string, body *T) error {
		return payload.WithText(raw, func(text []byte) error { return d.decode(text, body) })
	}
}

// unmarshalCopy decodes a copy of text, because text is reused and an UnmarshalJSON method may keep its argument.
func unmarshalCopy(text []byte, body any) error { return json.Unmarshal(slices.Clone(text), body) }

// jsonDecoder decodes JSON into a T, and refuses a wrapper, such as an SNS notification, if T has no field for its payload.
// JSON decoding skips unknown fields, so an SNS notification would otherwise be handled as an empty T and its payload lost.
type jsonDecoder[T any] struct {
	unmarshal func(text []byte, body any) error
	// accepts is set for each kind of wrapper that T is known to read.
	accepts [payload.Wrappers]atomic.Bool
}

func (d *jsonDecoder[T]) decode(text []byte, body *T) error {
	err := d.unmarshal(text, body)
	for _, wrapper := range payload.Candidates(text) {
		if d.accepts[wrapper].Load() || !wrapper.Matches(text) {
			continue
		}
		if err != nil {
			return fmt.Errorf("%w; %s", err, wrapper.Advice())
		}
		// If T decodes to the same value without the payload, it ignores the payload. Unlike inspecting T's fields, this test
		// also works for a type with its own UnmarshalJSON.
		var without T
		if d.unmarshal(wrapper.WithoutPayload(text), &without) == nil && reflect.DeepEqual(body, &without) {
			return errors.New(wrapper.Advice())
		}
		d.accepts[wrapper].Store(true)
	}
	return err
}

func decodesAlike(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return true
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Slice:
		isBytes := t.Elem().Kind() == reflect.Uint8 && t != reflect.TypeFor[json.RawMessage]()
		return !isBytes && decodesAlike(t.Elem(), seen)
	case reflect.Pointer, reflect.Array, reflect.Map:
		return decodesAlike(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlainTag(field.Tag.Get("json")) || !decodesAlike(field.Type, seen) {
				return false
			}
		}
	}
	return true
}

func isPlainTag(tag string) bool {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.$@"
	name, options, _ := strings.Cut(tag, ",")
	for option := range strings.SplitSeq(options, ",") {
		if option != "" && option != "omitempty" && option != "omitzero" {
			return false
		}
	}
	return strings.Trim(name, nameCharacters) == ""
}
