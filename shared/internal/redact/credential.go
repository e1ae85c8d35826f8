package redact

import (
	"slices"
	"strings"
)

var (
	inBase64   = alphanumericOr("+/")
	inWebToken = alphanumericOr("-_.")
	inBearer   = alphanumericOr("-_.~+/=%|:")
	inURL      = visibleExcept(`"`)
	inDSN      = visibleExcept(`:"`)
	inValue    = visibleExcept(`"'&;,}\`)
)

// awsKeyID finds the id of a long-term or temporary access key.
func awsKeyID(text string, word span) span {
	if w := text[word.start:word.end]; len(w) == 20 && (w[:4] == "AKIA" || w[:4] == "ASIA") && w == strings.ToUpper(w) {
		return word
	}
	return span{}
}

// awsSecret finds a secret access key that has no name before it: 40 random characters of base64.
func awsSecret(text string, word span) span {
	const size = 40
	i := word.start
	rest := text[i:min(i+size+1, len(text))]
	if lengthOf(rest, inBase64) != size || strings.HasSuffix(rest, "=") || (i > 0 && (text[i-1] == '/' || text[i-1] == '+')) {
		return span{}
	}
	// A path or an identifier has fewer capitals and longer words, and a hash has one case.
	var upper, lower, changes int
	for j := range size {
		if isUpper(rest[j]) {
			upper++
		} else if isLower(rest[j]) {
			lower++
		}
		if j > 0 && isLower(rest[j]) != isLower(rest[j-1]) {
			changes++
		}
	}
	if lower >= 5 && (upper >= 11 || (upper >= 5 && changes >= 3+2*upper)) {
		return span{i, i + size}
	}
	return span{}
}

// bearerToken finds what follows "Bearer", or "Basic" in an Authorization header.
func bearerToken(text string, word span) span {
	w := text[word.start:word.end]
	if !strings.EqualFold(w, "bearer") && !strings.EqualFold(w, "basic") {
		return span{}
	}
	inHeader := strings.HasSuffix(nameBefore(text, word.start), "authorization")
	rest := strings.TrimLeft(strings.TrimPrefix(text[word.end:], "%20"), " ")
	start := len(text) - len(rest)
	if start == word.end || (!inHeader && strings.EqualFold(w, "basic")) {
		return span{}
	}
	token := strings.TrimRight(rest[:lengthOf(rest, inBearer)], ".:")
	isChallenge := strings.HasSuffix(token, "=") && strings.HasPrefix(rest[len(token):], `"`) && isWord(strings.TrimSuffix(token, "="))
	if !inHeader && (isWord(token) || isChallenge) { // "bearer token is missing", `Bearer realm="api"`
		return span{}
	}
	return span{start, start + len(token)}
}

// isWord reports whether text could be a word of a sentence.
func isWord(text string) bool {
	const longest = 16
	return text == "" || (len(text) <= longest && isLetter(text[0]) && lengthOf(text[1:], isLower) == len(text)-1)
}

// webToken finds a JSON Web Token, whose first part is base64 that starts with {".
func webToken(text string, word span) span {
	rest := text[word.start:]
	if !strings.HasPrefix(rest, "eyJ") || (word.start > 0 && (text[word.start-1] == '-' || text[word.start-1] == '_')) {
		return span{}
	}
	if token := strings.TrimRight(rest[:lengthOf(rest, inWebToken)], "."); strings.Contains(token, ".") {
		return span{word.start, word.start + len(token)}
	}
	return span{}
}

// urlPassword finds the password in scheme://user:password@host. It may hold characters that
// should have been escaped, as that is often why the URL is in an error.
func urlPassword(text string, at span) span {
	rest, ok := strings.CutPrefix(text[at.start:], "://")
	if !ok {
		return span{}
	}
	size := 0
	for size < len(rest) && inURL(rest[size]) && !strings.HasPrefix(rest[size:], "://") {
		size++
	}
	user, tail, _ := strings.Cut(rest[:size], ":")
	end, digits := strings.IndexByte(tail, '@'), lengthOf(tail, isDigit)
	if end < 0 || strings.ContainsAny(user, "/?[") || (digits > 0 && strings.IndexByte("/?,", tail[digits]) >= 0) {
		return span{} // the colon is in a path, or before a port
	}
	host := tail[end:]
	end += strings.LastIndexByte(host[:lengthOf(host, visibleExcept("/?"))], '@')
	start := at.start + len("://") + len(user) + 1
	return span{start, start + end}
}

// dsnPassword finds the password in MySQL's user:password@tcp(host).
func dsnPassword(text string, at span) span {
	if text[at.start] != ':' {
		return span{}
	}
	start := at.start + 1
	rest := text[start:]
	return span{start, start + strings.Index(rest[:lengthOf(rest, inDSN)], "@tcp(")}
}

// secretNames are the endings of names whose values are secret, as nameBefore gives them.
var secretNames = []string{
	"secretaccesskey", "secretkey", "sessiontoken", "securitytoken", "amzsignature",
	"accesstoken", "refreshtoken", "clientsecret", "password",
}

// namedSecret finds the value in name=value or name: value, with or without quotes.
func namedSecret(text string, at span) span {
	sign := text[at.start]
	if sign != '=' && sign != ':' {
		return span{}
	}
	name := nameBefore(text, at.start)
	if !slices.ContainsFunc(secretNames, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return span{}
	}
	rest := strings.TrimLeft(text[at.start+1:], " ")
	start := len(text) - len(rest)
	for _, quote := range []string{`"`, `\"`, `'`} {
		if value, ok := strings.CutPrefix(rest, quote); ok {
			return span{start + len(quote), start + len(quote) + quotedLength(value, quote)}
		}
	}
	value := rest[:lengthOf(rest, inValue)]
	if start > at.start+1 && isWord(strings.TrimRight(value, ".:")) { // "password: must be longer"
		return span{}
	}
	return span{start, start + len(value)}
}

// quotedLength returns the length of text up to a closing quote, or to the end of its line.
func quotedLength(text, quote string) (n int) {
	for ; n < len(text) && text[n] != '\n' && !strings.HasPrefix(text[n:], quote); n++ {
		if text[n] == '\\' {
			n++
		}
	}
	return min(n, len(text))
}

// nameBefore returns the last letters before text[i], in lower case and without punctuation, so
// that SecretAccessKey and "secret_access_key" are the same.
func nameBefore(text string, i int) string {
	const most = 24
	name := make([]byte, 0, most)
	for _, c := range []byte(text[max(i-most, 0):i]) {
		if isAlphanumeric(c) {
			name = append(name, c|0x20)
		}
	}
	return string(name)
}
