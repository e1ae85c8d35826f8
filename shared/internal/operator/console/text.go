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

// pieces splits text so that what a reader could not see, or what would reorder
// its neighbours, is spelled out, in a style that the text cannot imitate.
func pieces(text string) []piece { return appendPieces(nil, "", text) }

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

// spell names the unseen characters and stray bytes that text starts with.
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

// next returns the width of text's first character, and whether it leaves a mark.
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

// capital is for our own words, which are ASCII.
func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// number groups the digits of a count.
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

// ago is kept up to date in the browser by console.js, in the same words.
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
