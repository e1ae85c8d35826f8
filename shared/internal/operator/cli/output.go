package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

	"github.com/siding-dlq/siding/shared/message"
)

// joiners are the invisible characters that are part of ordinary Persian, Indic and emoji text.
const joiners = "\u200c\u200d"

// printable escapes control and format characters, except line breaks, tabs and joiners, so that text
// cannot control the terminal. It uses JSON's escapes, so JSON stays valid.
func printable(text string) string {
	if plainLength(text) == len(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		if plain := plainLength(text); plain > 0 {
			out.WriteString(text[:plain])
			text = text[plain:]
			continue
		}
		r, width := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && width == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(r) || r == '\n' || r == '\t' || strings.ContainsRune(joiners, r):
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

// plainLength returns how many bytes at the start of text are printable ASCII.
func plainLength(text string) (n int) {
	for n < len(text) && ' ' <= text[n] && text[n] <= '~' {
		n++
	}
	return n
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\t", " ")

// oneLine is like printable, but also replaces line breaks and tabs with spaces.
func oneLine(text string) string {
	if plainLength(text) == len(text) {
		return text
	}
	return printable(lineBreaks.Replace(text))
}

// timestamp formats t in the local zone, in a form that --since accepts.
func timestamp(t time.Time) string { return t.Local().Format(time.RFC3339) }

func writeJSONLines[T any](w io.Writer, values ...T) error {
	return writeEachJSON(w, slices.Values(values))
}

func writeEachJSON[T any](w io.Writer, values iter.Seq[T]) error {
	out := bufio.NewWriterSize(w, outputBuffer)
	for v := range values {
		if err := writeJSONLine(out, v); err != nil {
			return err
		}
	}
	return out.Flush()
}

func writeJSONLine(out *bufio.Writer, value any) error {
	line, err := message.Marshal(value)
	if err != nil {
		return err
	}
	_, _ = out.WriteString(printable(string(line))) // the next write reports any error
	return out.WriteByte('\n')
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
type table struct{ rows [][]string }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	t.rows = append(t.rows, texts)
}

func (t *table) print(w io.Writer) error { return printRows(w, slices.Values(t.rows)) }

// printRows prints a table. It iterates over the rows twice. Unlike text/tabwriter, it therefore need not keep them in memory.
func printRows(w io.Writer, rows iter.Seq[[]string]) error {
	const gap = 2
	var widths []int
	for row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displaywidth.String(oneLine(cell)))
		}
	}
	out := bufio.NewWriterSize(w, outputBuffer)
	var line []byte
	for row := range rows {
		line = line[:0]
		for i, cell := range row {
			cell = oneLine(cell)
			line = append(append(line, cell...), strings.Repeat(" ", widths[i]+gap-displaywidth.String(cell))...)
		}
		_, _ = out.Write(append(bytes.TrimRight(line, " "), '\n')) // Flush reports any error
	}
	return out.Flush()
}

func (t *table) String() string {
	var out strings.Builder
	_ = t.print(&out) // a strings.Builder never fails
	return out.String()
}

// outputBuffer is the buffer size for long output. It matches the capacity of a pipe.
const outputBuffer = 64 << 10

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
