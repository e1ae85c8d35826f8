package ops

import (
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

var plainWord = regexp.MustCompile(`^[\pL\pN_./=-]+$`)

// ShellWord quotes a text, if it needs that, for a command that a person may paste into a shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
