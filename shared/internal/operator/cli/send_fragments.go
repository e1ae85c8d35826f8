package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// maxAccidentalLines is how many lines a JSON parser may read if the first line is just a truncated value. The parser can take
// the second line for the missing part, and fails only on the third.
const maxAccidentalLines = 3

// refuseFragments returns an error if one JSON array or object spans several lines, because each line would become a
// malformed letter. A line that is just invalid JSON is allowed, so that users can test how a malformed message is
// handled.
func refuseFragments(lines []body) error {
	for len(lines) > 0 {
		first := strings.TrimSpace(lines[0].text)
		if (first[0] != '[' && first[0] != '{') || json.Valid([]byte(first)) {
			lines = lines[1:]
			continue
		}
		reader := &lineReader{lines: lines}
		complete := json.NewDecoder(reader).Decode(new(json.RawMessage)) == nil
		if (complete && reader.started > 1) || reader.started > maxAccidentalLines {
			return fmt.Errorf("nothing was sent: %sa JSON array or object goes on over several lines, and --lines would send each line as a message. "+
				"Leave out --lines to send it whole, or put one message on each line: jq -c '.[]' for an array, jq -c . for objects", lines[0].place())
		}
		lines = lines[1:]
	}
	return nil
}

// hasSeveralDocuments reports whether text starts with two JSON objects or arrays. Such a body is not an error, because a handler
// may expect it.
func hasSeveralDocuments(text string) bool {
	decoder := json.NewDecoder(textReader(strings.NewReader(text)))
	for range 2 {
		var value json.RawMessage
		if decoder.Decode(&value) != nil || (value[0] != '{' && value[0] != '[') {
			return false
		}
	}
	return true
}

// lineReader returns at most one line from each Read, so the started field counts the lines that a parser has reached.
type lineReader struct {
	lines   []body
	started int
	rest    string
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		if r.started == len(r.lines) {
			return 0, io.EOF
		}
		r.rest = r.lines[r.started].text + "\n"
		r.started++
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
