package payload

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	// MaxInflatedBytes is the most that Open reads from one gzip stream.
	MaxInflatedBytes = 16 << 20
	// maxLayers is how many wrappers and encodings Open removes from one body.
	maxLayers = 8

	// GzipMagic is how a gzip stream starts.
	GzipMagic       = "\x1f\x8b\x08"
	gzipMagicBase64 = "H4sI"
)

// Layer is a wrapper that was removed from a message.
type Layer struct {
	Wrapper Wrapper
	// Text is the whole wrapper, with its payload still in it.
	Text string
}

// Open returns m as its producer wrote it. It removes every known wrapper, and decodes gzip and base64. If it cannot reach the
// payload, it returns an error together with the partly opened message.
func Open(m message.Message) (message.Message, error) {
	m, _, err := OpenLayers(m)
	return m, err
}

// OpenLayers is Open, and also returns the wrappers that it removed, the outermost first.
func OpenLayers(m message.Message) (_ message.Message, layers []Layer, err error) {
	for range maxLayers + 1 {
		text := Text(m.Body)
		if body, isEncoded, err := decode(m.Body, text); err != nil {
			return m, layers, err
		} else if isEncoded {
			m.Body = body
			continue
		}
		wrapper, inside := identify([]byte(text))
		switch {
		case inside.inS3:
			return m, layers, errors.New("the body is a pointer to a payload in S3")
		case inside.body == nil:
			return m, layers, nil
		}
		m, layers = inside.in(m), append(layers, Layer{wrapper, text})
	}
	return m, layers, fmt.Errorf("the body has more than %d layers of wrapping", maxLayers)
}

// Documents returns the layers in which users can name a field. It leaves out SNS notifications, whose Message and Type fields
// would be confused with payload fields of the same names.
func Documents(layers []Layer) []Layer {
	return slices.DeleteFunc(slices.Clone(layers), func(l Layer) bool { return l.Wrapper == SNSNotification })
}

// identify returns the zero content if text is not a wrapper.
func identify(text []byte) (Wrapper, content) {
	for w := range Wrappers {
		if inside, ok := w.open(text); ok {
			return w, inside
		}
	}
	return 0, content{}
}

// decode removes one encoding from a body: gzip, gzip in base64, or base64 that holds a JSON object or array.
func decode(body, text string) (_ string, isEncoded bool, err error) {
	if strings.HasPrefix(body, GzipMagic) {
		body, err = inflate(strings.NewReader(body))
		return body, true, err
	}
	if strings.HasPrefix(text, gzipMagicBase64) {
		body, err = inflate(base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(text, "="))))
		return body, true, err
	}
	body, isBase64 := fromBase64(text)
	return body, isBase64 && IsDocument(Text(body)), nil
}

// fromBase64 decodes the standard alphabet, with or without padding.
func fromBase64(text string) (string, bool) {
	if strings.ContainsAny(text[:min(len(text), 16)], `{[":,. -_`) { // rejects most texts without allocating
		return "", false
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	return string(data), err == nil
}

// IsDocument reports whether text is a JSON object or array.
func IsDocument(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

func inflate(compressed io.Reader) (string, error) {
	var body strings.Builder
	zip, err := gzip.NewReader(compressed)
	if err == nil {
		_, err = io.Copy(&body, io.LimitReader(zip, MaxInflatedBytes+1))
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("the body's gzip is damaged: %w", err)
	case body.Len() > MaxInflatedBytes:
		return "", fmt.Errorf("the body inflates to more than %d MiB", MaxInflatedBytes>>20)
	default:
		return body.String(), nil
	}
}

// Text returns body as WithText decodes it, or unchanged if it cannot be decoded.
func Text(body string) string {
	if !mayHaveMark(body) {
		return strings.TrimRight(body, padding) // with no copy
	}
	_ = WithText(body, func(text []byte) error {
		if string(text) != body {
			body = string(text)
		}
		return nil
	})
	return body
}
