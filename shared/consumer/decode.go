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
	// Decoding is most of a healthy message's cost, and go-json does it several times faster than encoding/json. But the two
	// libraries treat some struct tags differently: for example, only one accepts "Inf" with `,string`. They also differ when a
	// null overwrites a []byte. So a type with such a tag, or with a []byte field, is decoded by encoding/json.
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

// jsonDecoder decodes JSON into a T. It returns an error if the body is a wrapper, such as an SNS notification, and T has no
// field for the wrapper's payload. JSON decoding skips unknown fields, so without this check the handler would get an empty T
// and the payload would be lost.
type jsonDecoder[T any] struct {
	unmarshal func(text []byte, body any) error
	// accepts has a flag for each kind of wrapper. The flag is set once T is known to read that wrapper's payload.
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
		// Decode again without the payload. If the result is the same, T ignores the payload. This test works even if T has an
		// UnmarshalJSON method, which inspecting T's fields would not.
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
