// Package redact masks card numbers and credentials in an error's text. docs/guides/privacy.md has the rules.
package redact

import "strings"

// Mark stands for text that was masked.
const Mark = "[masked]"

// span is the place of a secret in a text. The zero value means that there is none.
type span struct{ start, end int }

// Secrets returns text with Mark in place of each secret. It runs in linear time, which matters because an error may quote a
// whole body.
func Secrets(text string) string {
	var out strings.Builder
	copied, word := 0, 0
	for i := 0; i < len(text); {
		if i >= word { // if i < word, a secret ended inside a word whose end is already known
			word = i + lengthOf(text[i:], isAlphanumeric)
		}
		if secret := secretAt(text, i, word); secret.end > secret.start {
			out.WriteString(text[copied:secret.start])
			out.WriteString(Mark)
			i, copied = secret.end, secret.end
		} else {
			i = max(word, i+escapeLength(text[i:]))
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// secretAt returns a secret that starts in the word text[i:wordEnd], or that the word introduces. If text[i] is punctuation, i
// equals wordEnd.
func secretAt(text string, i, wordEnd int) span {
	finders := wordFinders
	if i == wordEnd {
		finders = punctuationFinders
	}
	for _, find := range finders {
		if secret := find(text, span{i, wordEnd}); secret.end > secret.start {
			return secret
		}
	}
	return span{}
}

type finder func(text string, word span) span

var (
	wordFinders        = []finder{awsSecret, awsKeyID, bearerToken, webToken, serviceKey, cardNumber}
	punctuationFinders = []finder{awsSecret, urlPassword, dsnPassword, namedSecret, wideCardNumber}
)

// escapeLength returns the length of the escape sequence that starts text, such as %20 or \n, or 1 if there is none. Callers
// skip that many bytes, so that an escape's letters and digits are not read as part of the next word.
func escapeLength(text string) int {
	switch {
	case len(text) >= 3 && text[0] == '%' && lengthOf(text[1:3], isHex) == 2:
		return 3
	case len(text) >= 6 && text[:2] == `\u` && lengthOf(text[2:6], isHex) == 4:
		return 6
	case len(text) >= 2 && text[0] == '\\' && strings.IndexByte("nrt", text[1]) >= 0:
		return 2
	default:
		return 1
	}
}

// lengthOf counts the bytes at the start of text that are in a class.
func lengthOf(text string, in func(byte) bool) int {
	for i := range len(text) {
		if !in(text[i]) {
			return i
		}
	}
	return len(text)
}

// count counts the bytes of text that are in a class.
func count(text string, in func(byte) bool) (n int) {
	for i := range len(text) {
		if in(text[i]) {
			n++
		}
	}
	return n
}

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool       { return isLower(c) || isUpper(c) }
func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }
func isHex(c byte) bool          { return isDigit(c) || ('a' <= c|0x20 && c|0x20 <= 'f') }

func alphanumericOr(others string) func(byte) bool {
	return func(c byte) bool { return isAlphanumeric(c) || strings.IndexByte(others, c) >= 0 }
}

// visibleExcept returns a class that matches every byte except white space, control characters and the given bytes.
func visibleExcept(others string) func(byte) bool {
	return func(c byte) bool { return c > ' ' && strings.IndexByte(others, c) < 0 }
}
