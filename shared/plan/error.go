package plan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error lists every problem in a stage file.
type Error struct {
	File string
	// Problems are in the order of their lines.
	Problems []Problem
}

// Problem is one mistake in a stage file.
type Problem struct {
	// For a problem with the whole file, Line is 0 and Field is empty.
	Line int
	// Field is the setting's path, such as consumers.orders.timeout.
	Field   string
	Message string
}

// Error prints one problem per line, as FILE:LINE: FIELD: MESSAGE.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		place := e.File
		if p.Line > 0 {
			place += ":" + strconv.Itoa(p.Line)
		}
		if p.Field != "" {
			place += ": " + p.Field
		}
		lines[i] = place + ": " + p.Message
	}
	return strings.Join(lines, "\n")
}

const maxQuotedRunes = 80

// quote returns the user's text for an error message: truncated, with control characters escaped.
func quote(text string) string { return fmt.Sprintf("%.*q", maxQuotedRunes, text) }

var separators = strings.NewReplacer("_", "", "-", "")

// nearest returns the choice that typed was probably meant to be, or "".
func nearest(typed string, choices []string) string {
	if len(typed) > maxQuotedRunes {
		return ""
	}
	bare := func(s string) string { return strings.ToLower(separators.Replace(s)) }
	typed = bare(typed)
	best, least := "", max(2, len(typed)/3)+1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(typed, bare(choice)); distance < least && distance < len(typed) {
			best, least = choice, distance
		}
	}
	if best != "" {
		return best
	}
	// Also match a choice that was typed with an extra suffix, such as visibility_timeout for visibility.
	for _, choice := range choices {
		if strings.HasPrefix(typed, bare(choice)) {
			return choice
		}
	}
	return ""
}

// hint says what to write in place of typed.
func hint(typed string, choices []string) string {
	if meant := nearest(typed, choices); meant != "" {
		return "did you mean " + meant + "?"
	}
	return "choose from " + strings.Join(choices, ", ")
}
