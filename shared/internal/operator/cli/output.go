package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/message"
)

// printable escapes control characters, except line breaks and tabs, so that text
// cannot control the terminal. It uses JSON's escapes, so JSON stays valid.
func printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && width == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(r) || r == '\n' || r == '\t':
			out.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
		text = text[width:]
	}
	return out.String()
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

// oneLine is printable with line breaks and tabs replaced by spaces.
func oneLine(text string) string { return printable(lineBreaks.Replace(text)) }

// shorten cuts text to at most the given number of characters.
func shorten(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}

// timestamp formats t in the local zone, in a form that --since accepts.
func timestamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

func writeJSONLines[T any](w io.Writer, values ...T) error {
	out := bufio.NewWriter(w)
	for _, v := range values {
		line, err := message.Marshal(v)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(printable(string(line)) + "\n") // Flush reports any error
	}
	return out.Flush()
}

// report prints a result: the values with --json, and otherwise the text.
func report[T any](a *app, text string, values ...T) error {
	if a.json {
		return writeJSONLines(a.stdout, values...)
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

// table is rows in aligned columns. Its cells are safe to fill with users' text.
type table struct{ cells bytes.Buffer }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = oneLine(fmt.Sprint(cell))
	}
	t.cells.WriteString(strings.Join(texts, "\t") + "\n")
}

var trailingSpace = regexp.MustCompile(` +\n`)

func (t *table) String() string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = columns.Write(t.cells.Bytes()) // a strings.Builder never fails
	_ = columns.Flush()
	// An empty last cell leaves the padding of the one before it.
	return trailingSpace.ReplaceAllString(out.String(), "\n")
}

// terminal is a writer that escapes control characters. It is safe for concurrent use
// if each write is whole lines.
type terminal struct {
	mu  sync.Mutex
	out io.Writer
}

func (t *terminal) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := io.WriteString(t.out, printable(string(lines))); err != nil {
		return 0, err
	}
	return len(lines), nil
}
