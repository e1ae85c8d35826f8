// Package wire reads JSON where speed matters: events, message bodies and archived letters. It is
// the only package that imports goccy/go-json, which is several times faster than encoding/json.
package wire

import (
	"bytes"
	"errors"
	"fmt"

	json "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
)

// Unmarshal is a faster json.Unmarshal. It works on its own copy of text.
func Unmarshal(text []byte, v any) error { return json.Unmarshal(text, v) }

// CheckUnambiguous returns an error for well-formed JSON that Unmarshal would silently alter. Such JSON has text that is not
// valid Unicode, or an object that repeats a name.
func CheckUnambiguous(text []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return fmt.Errorf("duplicate name %.80q", syntax.JSONPointer.LastToken())
	} else if err != nil {
		return errors.New("it has invalid UTF-8, or half of a surrogate pair")
	}
	return nil
}
