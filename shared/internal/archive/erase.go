package archive

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"iter"
	"strings"

	"github.com/siding-dlq/siding/shared/message"
)

// Entries yields the letters in one object, and a *DamagedError for each part of it that cannot be read. An entry is valid only
// until the next iteration.
func Entries(key string, data []byte) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		var entry Entry
		for line, err := range lines(key, data) {
			if err == nil {
				err = entry.read(line)
			}
			if !yield(&entry, err) {
				return
			}
		}
	}
}

// Holds reports whether text appears anywhere in the letter's stored JSON.
func (e *Entry) Holds(text string) bool {
	quoted, _ := message.Marshal(text) // a string always encodes
	return bytes.Contains(e.text, quoted[1:len(quoted)-1])
}

// Without returns an object's data with the given lines emptied, or nil if no letter is left. The other lines keep their bytes
// and line numbers. This matters because a replay or export that is in progress finds a letter by its Place, and would
// otherwise load the wrong letter.
func Without(key string, data []byte, erased map[int]bool) ([]byte, error) {
	var out bytes.Buffer
	zip, written := gzip.NewWriter(&out), 0
	for line, err := range lines(key, data) {
		if err != nil {
			return nil, err
		}
		if erased[line.Line] {
			continue
		}
		if _, err := fmt.Fprintf(zip, "%s%s\n", strings.Repeat("\n", line.Line-written-1), line.text); err != nil {
			return nil, err
		}
		written = line.Line
	}
	if err := zip.Close(); err != nil || written == 0 {
		return nil, err
	}
	return out.Bytes(), nil
}
