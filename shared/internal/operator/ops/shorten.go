package ops

import (
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// Shorten cuts text to at most width terminal columns, and ends it with … if it was cut. It never splits a character
// from its combining marks. The result still needs escaping for display.
func Shorten(text string, width int) string {
	if len(text) <= width {
		return text
	}
	if width > 0 && !strings.ContainsFunc(text[:width+1], func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text[:width-1] + "…" // ASCII needs no measuring
	}
	end, used := 0, 0
	for characters := displaywidth.StringGraphemes(text); characters.Next(); {
		if used += columns(characters.Value()); used > width {
			return text[:end] + "…"
		} else if used < width {
			end += len(characters.Value())
		}
	}
	return text
}

// columns returns how much of a width one character uses. Control characters and long runs of combining marks have
// no display width. They count here, so that shortened text is also short in bytes.
func columns(character string) int {
	const bytesPerColumn = 32
	return max(displaywidth.String(character), 1+len(character)/bytesPerColumn)
}
