package payload

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"
)

// minBase64 is the shortest string that the search tries to decode as base64. Many shorter words are valid base64 by chance.
const minBase64 = 16

// Contains reports whether a body has the wanted text, either literally, JSON-escaped or in base64. The base64 may be the whole
// body or one of its strings. If the text is not found, unsearched reports whether it could still be hidden in binary data, or
// in gzip that could not be read.
func Contains(body, wanted string) (found, unsearched bool) {
	s := search{wanted: wanted, budget: MaxInflatedBytes}
	if s.in(body) {
		return true, false
	}
	text := Text(body)
	if data, ok := fromBase64(text); ok && len(text) >= minBase64 {
		text = Text(data)
	}
	return false, s.budget < 0 || !utf8.ValidString(text)
}

type search struct {
	wanted string
	// budget is how many more bytes may be inflated. It is negative once the search has given up on gzip.
	budget int
}

func (s *search) in(body string) bool {
	if strings.Contains(body, s.wanted) {
		return true
	}
	text := Unescape(Text(body))
	if strings.Contains(text, s.wanted) {
		return true
	}
	for piece := range strings.SplitSeq(text, `"`) {
		if len(piece) < minBase64 {
			continue
		}
		data, ok := fromBase64(piece)
		if ok && strings.HasPrefix(data, GzipMagic) && s.budget >= 0 {
			var err error
			data, err = inflate(strings.NewReader(data))
			if s.budget -= len(data); err != nil {
				s.budget = -1
			}
		}
		// Search only valid text. An id decodes to random bytes, which could contain a short text by chance.
		if ok && utf8.ValidString(Text(data)) && s.in(data) {
			return true
		}
	}
	return false
}

// escapes matches a whole series of JSON escapes, so that the halves of a surrogate pair stay together.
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
