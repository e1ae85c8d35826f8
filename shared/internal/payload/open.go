package payload

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

const (
	// MaxInflatedBytes is the most that Open reads from one gzip stream.
	MaxInflatedBytes = 16 << 20
	// maxLayers is how many wrappers and compressions Open removes from one body.
	maxLayers = 4

	// GzipMagic is how a gzip stream starts.
	GzipMagic       = "\x1f\x8b\x08"
	gzipMagicBase64 = "H4sI"
)

// Open returns m as its producer wrote it: out of any SNS notification, and with gzip,
// raw or in base64, inflated. An error says that the payload is out of reach, and
// comes with as much of m as was opened.
func Open(m message.Message) (message.Message, error) {
	for range maxLayers + 1 {
		inner, err := openLayer(m)
		if err != nil || inner.Body == m.Body {
			return m, err
		}
		m = inner
	}
	return m, fmt.Errorf("the body has more than %d layers of wrapping", maxLayers)
}

func openLayer(m message.Message) (_ message.Message, err error) {
	if strings.HasPrefix(m.Body, GzipMagic) {
		m.Body, err = inflate(strings.NewReader(m.Body))
		return m, err
	}
	switch text := Text(m.Body); {
	case strings.HasPrefix(text, gzipMagicBase64):
		unpadded := strings.NewReader(strings.TrimRight(text, "="))
		m.Body, err = inflate(base64.NewDecoder(base64.RawStdEncoding, unpadded))
	case strings.Contains(text, `"TopicArn"`):
		m = UnwrapSNS(m)
	case strings.Contains(text, `"s3BucketName"`) && isS3Pointer([]byte(text)):
		err = errors.New("the body is a pointer to a payload in S3")
	}
	return m, err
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

// Text returns the text that WithText gives, or body itself if it gives none.
func Text(body string) string {
	_ = WithText(body, func(text []byte) error {
		if string(text) != body {
			body = string(text)
		}
		return nil
	})
	return body
}

// escapes matches a whole run, so that the halves of a surrogate pair stay together.
var escapes = regexp.MustCompile(`(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+`)

// Unescape replaces the escapes in a JSON document with the characters that they stand
// for. The result is for searching, and may no longer be JSON. Other text is returned as it is.
func Unescape(text string) string {
	if !strings.Contains(text, `\`) || !json.Valid([]byte(text)) {
		return text
	}
	return escapes.ReplaceAllStringFunc(text, func(run string) string {
		_ = json.Unmarshal([]byte(`"`+run+`"`), &run) // the pattern admits only valid escapes
		return run
	})
}
