package wire

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
)

// Value is the text of a valid JSON value. Each decoding method reports whether the value has the type that the method expects.
// It reads null as that type's zero value.
type Value []byte

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return string(v) == "null" }

// Text decodes a string.
func (v Value) Text() (string, bool) {
	text, ok := v.unquoted()
	return string(text), ok || v.IsNull()
}

// Int decodes an integer that fits in the given number of bits.
func (v Value) Int(bits int) (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, bits)
	if err != nil {
		return 0, v.IsNull()
	}
	return n, true
}

// Base64 decodes a string of base64 into buffer, overwriting its contents.
func (v Value) Base64(buffer []byte) ([]byte, bool) {
	text, ok := v.unquoted()
	decoded, err := base64.StdEncoding.AppendDecode(buffer[:0], text)
	if !ok || err != nil {
		return buffer[:0], v.IsNull()
	}
	return decoded, true
}

// Scalar returns a string's value, or a number or boolean as it is written. For any other value it returns "".
func (v Value) Scalar() string {
	if text, isString := v.Text(); isString || len(v) == 0 || v[0] == '{' || v[0] == '[' {
		return text
	}
	return string(v)
}

func (v Value) unquoted() ([]byte, bool) {
	if len(v) == 0 || v[0] != '"' {
		return nil, false
	}
	if bytes.IndexByte(v, '\\') < 0 && utf8.Valid(v) {
		return v[1 : len(v)-1], true
	}
	text, _ := jsontext.AppendUnquote(nil, []byte(v)) // the error is for invalid UTF-8, which it has already replaced
	return text, true
}
