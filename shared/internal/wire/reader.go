package wire

import (
	"bytes"
	"errors"
	"io"
	"sync"

	json "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
)

// Reader walks one JSON document. A method that reads a value consumes it, whatever its type. After a
// syntax error the methods read nothing more, and Read returns the error.
//
// Kafka and RabbitMQ events are read with a Reader, and not unmarshalled, because an invalid field must fail only its own
// record. The field must also be kept exactly as it arrived.
type Reader struct {
	text    []byte
	unread  bytes.Buffer
	decoder jsontext.Decoder
	err     error
	// numbers and compact are reused by ByteList and Compact.
	numbers []int16
	compact bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// asV1 makes the decoder accept the same input as encoding/json.
var asV1 = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Read calls read, which must consume one value, and returns an error unless all of text is valid JSON.
func Read(text []byte, read func(*Reader)) error {
	r := readers.Get().(*Reader)
	defer readers.Put(r)
	r.reset(text)
	defer r.reset(nil) // otherwise the pool would keep the event alive
	if read(r); r.err != nil {
		return r.err
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("there is text after the JSON")
	}
	return nil
}

func (r *Reader) reset(text []byte) {
	r.text, r.unread, r.err = text, *bytes.NewBuffer(text), nil
	r.decoder.Reset(&r.unread, asV1...)
}

// Kind returns the type of the next value, which is its first byte or '0' for any number.
func (r *Reader) Kind() jsontext.Kind { return r.decoder.PeekKind() }

// Value returns the next value. The result is a slice of the document, not a copy.
func (r *Reader) Value() Value {
	if r.err != nil {
		return nil
	}
	var value []byte
	value, r.err = r.decoder.ReadValue()
	end := int(r.decoder.InputOffset())
	return r.text[end-len(value) : end : end]
}

// Capture calls read, and returns the value that it consumed.
func (r *Reader) Capture(read func()) Value {
	start := r.decoder.InputOffset()
	read()
	return bytes.TrimLeft(r.text[start:r.decoder.InputOffset()], ",: \t\r\n")
}

// Compact returns v, a value from this document, without the white space between its tokens.
func (r *Reader) Compact(v Value) string {
	r.compact.Reset()
	_ = json.Compact(&r.compact, v) // Read reports a syntax error
	return r.compact.String()
}

// Object calls the field function with each name in an object, and the function must consume that name's
// value. Object reports whether it found an object or null.
func (r *Reader) Object(field func(name Name)) bool {
	return r.each('{', '}', func() {
		if name, ok := r.Value().unquoted(); ok {
			field(name)
		}
	})
}

// Array calls the element function once for each value in an array, and the function must consume that
// value. Array reports whether it found an array or null.
func (r *Reader) Array(element func()) bool { return r.each('[', ']', element) }

func (r *Reader) each(begin, end jsontext.Kind, read func()) bool {
	if r.err != nil || r.Kind() != begin {
		return r.Value().IsNull()
	}
	for r.skipToken(); r.err == nil && r.Kind() != end; {
		read()
	}
	r.skipToken()
	return true
}

func (r *Reader) skipToken() {
	if r.err == nil {
		_, r.err = r.decoder.ReadToken()
	}
}

// Name is the name of an object's field.
type Name []byte

// Is compares names as encoding/json does, ignoring case.
func (n Name) Is(name string) bool {
	return len(n) == len(name) && bytes.EqualFold(n, []byte(name))
}
