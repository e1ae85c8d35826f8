package ops

import (
	"fmt"
	"regexp"
	"strings"
)

// Join lists values for people to read.
func Join[T ~string](values []T) string { return strings.Join(Texts(values), ", ") }

// Texts converts values to plain strings.
func Texts[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = string(v)
	}
	return texts
}

// Plural returns a count and its noun, such as "2 letters".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./=-]+$`)

// ShellWord quotes a text, if it needs that, for a command that a person may paste into a shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
