package letter

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
)

const maxCauseRunes = 200

// variableParts matches the parts of an error that differ between messages. It is
// compiled on first use, to keep it out of the cold start.
var variableParts = sync.OnceValue(func() *regexp.Regexp {
	const (
		// An error that was cut may have lost its closing quote.
		quoted = `"(?:[^"\\]|\\.)*(?:"|$)|\B'[^']*'\B`
		email  = `[\w.+-]+@[\w-]+(?:\.[\w-]+)+`
		word   = `[\w-]*\d[\w-]*`
		// Dates, addresses, decimals and lists of ids each count as one.
		figure = word + `(?:(?:[.:/+]|,? |,)` + word + `)*`
		// An ID with no digits is recognized by its prefix and length, as in
		// cus_NffrFeUfNVbHib.
		prefixed = `\b[a-z]+_[a-z]*[A-Z][A-Za-z]{7,}\b`
		hexWord  = `\b[a-f]{8,}\b`
	)
	return regexp.MustCompile(strings.Join([]string{quoted, email, figure, prefixed, hexWord}, "|"))
})

// CauseOf returns an error text with what differs from message to message
// replaced by *: quoted values, email addresses and any word with a digit.
func CauseOf(errorText string) string {
	oneLine := strings.Join(strings.Fields(errorText), " ")
	return shortLine(variableParts().ReplaceAllLiteralString(oneLine, "*"))
}

// ToCause returns the cause under which a failure is grouped.
func (f Failure) ToCause() string {
	if f.Cause != "" {
		return f.Cause
	}
	return CauseOf(f.Error)
}

// WithCause returns f with the given cause, on one line and cut to a cause's length.
func (f Failure) WithCause(cause string) Failure {
	f.Cause = shortLine(cause)
	return f
}

func shortLine(text string) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > maxCauseRunes {
		return string(line[:maxCauseRunes]) + "…"
	}
	return string(line)
}

// CauseID returns the short hash by which logs and the CLI name a cause.
func CauseID(cause string) string {
	sum := sha256.Sum256([]byte(cause))
	return hex.EncodeToString(sum[:5])
}
