package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/siding-dlq/siding/shared/internal/wire"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// maxLineBytes is the longest line that is read. It is far larger than a letter for
// the largest Lambda event.
const maxLineBytes = 64 << 20

// Place is where one copy of a letter is stored.
type Place struct {
	Object string
	Line   int
}

// Compare orders places as a scan reads them.
func (p Place) Compare(other Place) int {
	return cmp.Or(strings.Compare(p.Object, other.Object), cmp.Compare(p.Line, other.Line))
}

type line struct {
	Place
	text []byte
}

// Letter decodes all of the letter.
func (l line) Letter() (letter.Letter, error) {
	parsed, err := letter.Parse(l.text)
	return parsed, l.damaged(err)
}

func (l line) damaged(err error) error {
	if err == nil {
		return nil
	}
	return &DamagedError{l.Object, l.Line, err}
}

type inflater struct {
	zip    gzip.Reader
	buffer [64 << 10]byte
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

// lines yields an object's lines. A line's text is valid only until the next line is read.
func lines(key string, data []byte) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		in := inflaters.Get().(*inflater)
		defer inflaters.Put(in)
		if err := in.zip.Reset(bytes.NewReader(data)); err != nil {
			yield(line{}, &DamagedError{Key: key, Err: err})
			return
		}
		scanner := bufio.NewScanner(&in.zip)
		scanner.Buffer(in.buffer[:], maxLineBytes)
		for n := 1; scanner.Scan(); n++ {
			if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 && !yield(line{Place{key, n}, text}, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(line{}, &DamagedError{Key: key, Err: err})
		}
	}
}

// Entry is a stored letter with only its small fields decoded, which is several times faster than decoding all of it. Its
// methods decode the other fields, and return a *DamagedError if they cannot.
type Entry struct {
	// Head is the letter without its stack, history or function. Its message has only an ID and a key.
	Head letter.Letter
	line
	parts parts
}

// parts mirrors the stored form of letter.Letter.
type parts struct {
	Version     int             `json:"version"`
	Consumer    string          `json:"consumer"`
	ID          string          `json:"id"`
	Replay      int             `json:"replay"`
	Reason      letter.Reason   `json:"reason"`
	Error       string          `json:"error"`
	ErrorType   string          `json:"error_type"`
	OnceKey     string          `json:"once_key"`
	Cause       string          `json:"cause"`
	CauseID     string          `json:"cause_id"`
	FailedAt    time.Time       `json:"failed_at"`
	Attempts    int             `json:"attempts"`
	MessageLost string          `json:"message_lost"`
	History     json.RawMessage `json:"history"`
	Message     struct {
		Key        string          `json:"key"`
		KeyBase64  []byte          `json:"key_base64"`
		Body       json.RawMessage `json:"body"`
		BodyBase64 json.RawMessage `json:"body_base64"`
		Attributes json.RawMessage `json:"attributes"`
		Origin     json.RawMessage `json:"origin"`
	} `json:"message"`
}

// read decodes l into e, reusing e's buffers.
func (e *Entry) read(l line) error {
	p, old := &e.parts, e.parts.Message
	*p = parts{History: p.History[:0]}
	p.Message.Body, p.Message.BodyBase64, p.Message.Attributes, p.Message.Origin = old.Body[:0], old.BodyBase64[:0], old.Attributes[:0], old.Origin[:0]
	err := wire.Unmarshal(l.text, p)
	e.line, e.Head = l, letter.Letter{
		Version: p.Version, Consumer: p.Consumer, ID: p.ID, Replay: p.Replay, Reason: p.Reason,
		Failure: letter.Failure{Error: p.Error, ErrorType: p.ErrorType, OnceKey: p.OnceKey}, Cause: p.Cause, CauseID: p.CauseID,
		FailedAt: p.FailedAt, Attempts: p.Attempts, MessageLost: p.MessageLost,
		Message: message.Message{ID: p.ID, Key: p.Message.Key + string(p.Message.KeyBase64)},
	}
	// A newer format may fail to decode. Check then reports its version, which is more useful.
	if err != nil && p.Version <= letter.Version {
		return l.damaged(fmt.Errorf("not a letter: %w", err))
	}
	return l.damaged(e.Head.Check())
}

// Body decodes the message's body.
func (e *Entry) Body() (string, error) {
	if len(e.parts.Message.Body) > 0 {
		return decodePart[string](e, e.parts.Message.Body)
	}
	binary, err := decodePart[[]byte](e, e.parts.Message.BodyBase64)
	return string(binary), err
}

// Attributes decodes the message's attributes.
func (e *Entry) Attributes() (message.Attributes, error) {
	if len(e.parts.Message.Attributes) == 0 {
		return nil, nil
	}
	var m message.Message // only Message can decode stored attributes
	err := m.UnmarshalJSON(fmt.Appendf(nil, `{"attributes":%s}`, e.parts.Message.Attributes))
	return m.Attributes, e.damaged(err)
}

// History decodes the letter's runs.
func (e *Entry) History() ([]letter.Run, error) { return decodePart[[]letter.Run](e, e.parts.History) }

// Origin decodes the message's origin.
func (e *Entry) Origin() (message.Origin, error) {
	return decodePart[message.Origin](e, e.parts.Message.Origin)
}

func decodePart[T any](e *Entry, part json.RawMessage) (value T, err error) {
	if len(part) > 0 {
		err = wire.Unmarshal(part, &value)
	}
	return value, e.damaged(err)
}
