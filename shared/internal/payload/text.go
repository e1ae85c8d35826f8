// Package payload finds the content that a producer meant to send in a message's body. It removes what editors add to a file,
// such as a byte order mark, and the wrappers that AWS and other frameworks add. It never changes the message that is retried
// or archived.
package payload

import (
	"bytes"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// padding is what is dropped from the end of a text.
const padding = "\x1a \t\r\n"

// textDecoder is pooled so that a healthy message allocates nothing here.
type textDecoder struct {
	byMark    transform.Transformer
	raw, text []byte
}

var textDecoders = sync.Pool{New: func() any { return &textDecoder{byMark: unicode.BOMOverride(transform.Nop)} }}

// WithText calls use with body as UTF-8 text. A byte order mark chooses the
// encoding and is dropped, as are trailing white space and the Ctrl-Z with
// which some Windows tools end a file. The text is valid only during the call.
func WithText(body string, use func(text []byte) error) error {
	d := textDecoders.Get().(*textDecoder)
	defer textDecoders.Put(d)
	d.raw = append(d.raw[:0], body...)
	text := d.raw
	if mayHaveMark(body) {
		var err error
		if d.text, _, err = transform.Append(d.byMark, d.text[:0], d.raw); err != nil {
			return err
		}
		text = d.text
	}
	return use(bytes.TrimRight(text, padding))
}

// mayHaveMark reports whether body may start with a byte order mark, all of which start with a non-ASCII byte.
func mayHaveMark(body string) bool { return len(body) > 0 && body[0] >= utf8.RuneSelf }
