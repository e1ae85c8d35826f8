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

// sizeLimit is a number of bytes, and whose limit that is.
type sizeLimit struct {
	bytes int
	whose string
}

func (l sizeLimit) exceededBy(what string) error {
	return fmt.Errorf("%s is over %s limit of %d MiB", what, l.whose, l.bytes>>20)
}

// readInput returns the bytes of a file or of stdin, and refuses more than limit.
func (a *app) readInput(name string, limit int, whoseLimit string) ([]byte, error) {
	input, err := a.openInput(name, limit, sizeLimit{limit, whoseLimit}.exceededBy("the input"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	return io.ReadAll(input)
}

// openInput opens a file or stdin. Reading more than limit bytes fails with
// tooLarge, and a file that is known to be larger is refused unread.
func (a *app) openInput(name string, limit int, tooLarge error) (io.ReadCloser, error) {
	if name == stdinName {
		return &limitedInput{io.NopCloser(a.stdin), limit, tooLarge}, nil
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > int64(limit) {
		return nil, tooLarge
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return &limitedInput{file, limit, tooLarge}, nil
}

// limitedInput fails once it has read too much, where io.LimitReader would end quietly.
type limitedInput struct {
	io.ReadCloser
	left     int
	tooLarge error
}

func (r *limitedInput) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if r.left -= n; r.left < 0 {
		return 0, r.tooLarge
	}
	return n, err
}

// textReader decodes r by its byte order mark, if it has one, and drops the mark.
func textReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func asText(data []byte) ([]byte, error) { return io.ReadAll(textReader(bytes.NewReader(data))) }
