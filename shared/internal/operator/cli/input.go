package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const stdinName = "-"

// readInput returns the bytes of a file or of stdin, and refuses more than limit.
func (a *app) readInput(name string, limit int, whoseLimit string) ([]byte, error) {
	source := a.stdin
	if name != stdinName {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = fmt.Errorf("the input is over %s limit of %d MiB", whoseLimit, limit>>20)
	}
	return data, err
}

// asText decodes data by its byte order mark, if it has one, and drops the mark.
func asText(data []byte) ([]byte, error) {
	return io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
}
