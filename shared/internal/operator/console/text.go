package console

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// piece is a run of text in one style. The template escapes it.
type piece struct{ Class, Text string }

const unseenClass = "unseen"

// pieces splits text for display. Invisible and direction-changing characters are
// replaced by their code points, in a style that ordinary text cannot imitate.
func pieces(text string) []piece { return appendPieces(nil, "", text) }

// maxRunBytes is the most text in one paragraph. Text is split up because a browser skips laying out the paragraphs that are out
// of view. Otherwise a megabyte of text in mixed writing systems would take half a minute to lay out.
const maxRunBytes = 8 << 10

// runs divides pieces into paragraphs, at line ends where it can.
func runs(all []piece) (paragraphs [][]piece) {
	var run []piece
	room := maxRunBytes
	for _, p := range all {
		for len(p.Text) > room {
			start := head(p.Text, room)
			if end := strings.LastIndexByte(start, '\n'); end >= 0 {
				start = start[:end+1]
			}
			paragraphs = append(paragraphs, append(run, piece{p.Class, start}))
			run, room, p.Text = nil, maxRunBytes, p.Text[len(start):]
		}
		run, room = append(run, p), room-len(p.Text)
	}
	return append(paragraphs, run)
}

func appendPieces(all []piece, class, text string) []piece {
	for text != "" {
		shown := 0
		for shown < len(text) {
			width, seen := next(text[shown:])
			if !seen {
				break
			}
			shown += width
		}
		if shown > 0 {
			all = append(all, piece{class, text[:shown]})
		}
		var names string
		if names, text = spell(text[shown:]); names != "" {
			all = append(all, piece{unseenClass, names})
		}
	}
	return all
}

// spell returns the codes of the invisible characters and invalid bytes at the start of text. It also returns the text
// that follows them.
func spell(text string) (names, rest string) {
	var out []string
	for text != "" {
		if _, seen := next(text); seen {
			break
		}
		r, width := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError {
			out = append(out, fmt.Sprintf("0x%02X", text[0]))
		} else {
			out = append(out, fmt.Sprintf("%U", r))
		}
		text = text[width:]
	}
	return strings.Join(out, " "), text
}

// next returns the size in bytes of text's first character, and whether it is visible.
func next(text string) (width int, seen bool) {
	const brailleBlank = '\u2800'
	r, width := utf8.DecodeRuneInString(text)
	if width == 1 {
		return 1, r == '\n' || r == '\t' || (r >= ' ' && r <= '~')
	}
	return width, unicode.IsPrint(r) && r != brailleBlank && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// head returns at most limit bytes of text, and splits no character.
func head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// brief is the start of text, for a cell of a table.
func brief(text string) string {
	if start := head(text, 300); start != text {
		return start + "…"
	}
	return text
}

// capital upper-cases the first letter of text, which must be ASCII.
func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// number formats n with thousands separators.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// ago formats the time since t. console.js updates it in the browser and must use the same wording.
func ago(t time.Time) string {
	switch age := max(time.Since(t), 0); {
	case age < time.Minute:
		return fmt.Sprintf("%d s ago", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
