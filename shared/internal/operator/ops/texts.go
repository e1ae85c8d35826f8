package ops

import "strings"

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
