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
	// Tell a key from other text. A path or an identifier has fewer capitals and longer words, and a hash is all in one case.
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

// schemes are the words that come before the credential in an Authorization header.
var schemes = []string{"bearer", "basic", "token", "apikey", "key", "bot", "ssws", "appcode"}

func isScheme(word string) bool {
	return slices.ContainsFunc(schemes, func(scheme string) bool { return len(word) == len(scheme) && strings.EqualFold(word, scheme) })
}

func startsWithScheme(text string) bool {
	n := lengthOf(text, isLetter)
	return isScheme(text[:n]) && strings.HasPrefix(text[n:], " ")
}

// bearerToken finds what follows "Bearer", or another scheme in an Authorization header.
func bearerToken(text string, word span) span {
	w := text[word.start:word.end]
	if !isScheme(w) {
		return span{}
	}
	inHeader := strings.HasSuffix(nameBefore(text, word.start), "authorization")
	rest := strings.TrimLeft(strings.TrimPrefix(text[word.end:], "%20"), " ")
	start := len(text) - len(rest)
	if start == word.end || (!inHeader && !strings.EqualFold(w, "bearer")) {
		return span{}
	}
	token := strings.TrimRight(rest[:lengthOf(rest, inBearer)], ".:")
	isChallenge := strings.HasSuffix(token, "=") && strings.HasPrefix(rest[len(token):], `"`) && isWord(strings.TrimSuffix(token, "="))
	isSure := inHeader && (strings.EqualFold(w, "bearer") || strings.EqualFold(w, "basic"))
	if !isSure && (isWord(token) || isChallenge) { // "bearer token is missing", `Bearer realm="api"`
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

// urlPassword finds the secret in scheme://user:password@host or scheme://token@host. It accepts a password with characters
// that should have been escaped, because such a password is often the reason for the error.
func urlPassword(text string, at span) span {
	rest, ok := strings.CutPrefix(text[at.start:], "://")
	if !ok {
		return span{}
	}
	size := 0
	for size < len(rest) && inURL(rest[size]) && !strings.HasPrefix(rest[size:], "://") {
		size++
	}
	start := at.start + len("://")
	if token := rest[:lengthOf(rest[:size], inWebToken)]; strings.HasPrefix(rest[len(token):], "@") && isOpaque(token) {
		return span{start, start + len(token)}
	}
	user, tail, _ := strings.Cut(rest[:size], ":")
	end, digits := strings.IndexByte(tail, '@'), lengthOf(tail, isDigit)
	if end < 0 || strings.ContainsAny(user, "/?[") || (digits > 0 && strings.IndexByte("/?,", tail[digits]) >= 0) {
		return span{} // the colon is in a path, or before a port
	}
	host := tail[end:]
	end += strings.LastIndexByte(host[:lengthOf(host, visibleExcept("/?"))], '@')
	start += len(user) + 1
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

// keyPrefixes are the prefixes of well-known services' API keys. hookPrefixes come before the secret in a webhook's address.
var (
	keyPrefixes  = []string{"sk_live_", "sk_test_", "rk_live_", "whsec_", "sk-", "xoxb-", "xoxp-", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "AIza", "ya29.", "SG."}
	hookPrefixes = []string{"hooks.slack.com/services/", "discord.com/api/webhooks/", "api.telegram.org/bot", "open-apis/bot/v2/hook/"}
)

// serviceKey finds an API key by its prefix, or the secret at the end of a webhook's URL.
func serviceKey(text string, word span) span {
	const enough = 64 // this many bytes are enough to recognize a key
	rest := text[word.start:]
	for _, prefix := range keyPrefixes {
		if key, ok := strings.CutPrefix(rest, prefix); ok && isOpaque(key[:lengthOf(key[:min(len(key), enough)], inWebToken)]) {
			return span{word.start, word.start + len(strings.TrimRight(rest[:lengthOf(rest, inWebToken)], "."))}
		}
	}
	for _, prefix := range hookPrefixes {
		if path, ok := strings.CutPrefix(rest, prefix); ok {
			start := word.start + len(prefix)
			return span{start, start + len(strings.TrimRight(path[:lengthOf(path, inBearer)], ".:"))}
		}
	}
	return span{}
}
