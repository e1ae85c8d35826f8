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

// sizeLimit is a limit in bytes. The whose field names the limit's source for error messages, as in "SQS's".
type sizeLimit struct {
	bytes int
	whose string
}

type tooLargeError struct{ error }

func (l sizeLimit) exceededBy(what string) error {
	return tooLargeError{fmt.Errorf("%s is over %s limit of %d MiB", what, l.whose, l.bytes>>20)}
}

// readInput returns the bytes of a file or of stdin. It fails if there are more than limit bytes.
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

// limitedInput returns an error once it has read too much. An io.LimitReader would silently truncate the input.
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

// textReader decodes r as its byte order mark indicates, and drops the mark. Input with no mark is unchanged.
func textReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func asText(data []byte) ([]byte, error) { return io.ReadAll(textReader(bytes.NewReader(data))) }
