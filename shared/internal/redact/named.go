package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// This file finds secrets by the name before them. The names below are in nameBefore's form: lower case, with no ASCII
// punctuation.
var (
	// passwordNames are suffixes of the names of secrets that a person chose. Such a secret may be in any script.
	passwordNames = []string{"password", "passwd", "passphrase", "密码", "密碼", "口令", "パスワード", "비밀번호", "รหัสผ่าน"}
	// keyNames are suffixes of the names of secrets that a program generated.
	keyNames = []string{
		"token", "secret", "signature", "credential", "credentials", "authorization", "apikey", "appkey", "authkey", "accesskey", "secretkey",
		"privatekey", "accountkey", "subscriptionkey", "licensekey", "functionskey", "sessionid",
		"密钥", "秘钥", "金鑰", "令牌", "トークン", "apiキー", "토큰", "api키",
	}
	// parameterNames are suffixes that mark a secret only in a URL's query.
	parameterNames = []string{"key", "sig", "sign", "auth", "pass", "pwd", "jwt", "hmac", "ticket", "session", "appid", "appcode"}
	// shortParameterNames also mark a secret in a URL's query, but must match the whole name.
	shortParameterNames = []string{"code", "ak", "sk", "tk", "sid", "pw", "otp", "pin"}

	inKey       = alphanumericOr("-_.~+/=%|:*!$@#^")
	inParameter = alphanumericOr("-_.~+/=%|:*!$@,")
	inName      = alphanumericOr("-_.[]")
	inScheme    = alphanumericOr("-")
)

// namedSecret finds the value in name=value or name: value, as written in a URL's query, a header, JSON or a printed Go value.
func namedSecret(text string, at span) span {
	sign, size := utf8.DecodeRuneInString(text[at.start:])
	if sign != '=' && sign != ':' && sign != '＝' && sign != '：' {
		return span{}
	}
	name, after := nameBefore(text, at.start), text[at.start+size:]
	isPassword, isCookie := endsWithAny(name, passwordNames), strings.HasSuffix(name, "cookie")
	if parameter := parameterBefore(text, at.start); sign == '=' && parameter != "" && !isPassword {
		return spanOf(text, after, secretParameterLength(name, parameter, after))
	}
	if !isPassword && !isCookie && !endsWithAny(name, keyNames) {
		return span{}
	}
	if sign == '=' {
		after = strings.TrimPrefix(after, ">") // Ruby's and PHP's =>
	}
	rest := strings.TrimLeft(after, " ")
	isSpaced := sign == '：' || sign == ':' && len(rest) < len(after)
	if !strings.HasPrefix(rest, Mark) {
		rest = strings.TrimPrefix(strings.TrimPrefix(rest, "[]string{"), "[") // an http.Header's list of values
	}
	quote := quoteAt(rest)
	rest = rest[len(quote):]
	// In a sentence, unlike JSON, what follows a colon is more often the next part of the error than a value.
	inSentence := isSpaced && (quote == "" || quoteAt(text[max(at.start-1, 0):]) == "")
	mayBeProse := inSentence && !isPassword && !isCookie
	isAuthorization := strings.HasSuffix(name, "authorization")
	if isAuthorization && quote == "" {
		rest = afterVendorScheme(rest)
	}
	var n int
	switch {
	case strings.HasPrefix(rest, Mark), isAuthorization && startsWithScheme(rest): // bearerToken finds the rest
		return span{}
	case quote != "" && !mayBeProse:
		n = quotedLength(rest, quote)
	case isCookie:
		n = cookiesLength(rest)
	case isPassword:
		n = passwordLength(rest, inSentence)
	default:
		n = len(strings.TrimRight(rest[:lengthOf(rest, inKey)], "."))
	}
	if mayBeProse {
		if !looksLikeKey(rest[:n]) {
			return span{}
		}
		n = len(strings.TrimSuffix(rest[:n], ":"))
	}
	return spanOf(text, rest, n)
}

// afterVendorScheme returns the key in a text such as "Splunk KEY". It returns any other text as it is.
func afterVendorScheme(text string) string {
	key, ok := strings.CutPrefix(text[lengthOf(text, inScheme):], " ")
	if ok && isUpper(text[0]) && !isOpaque(text[:len(text)-len(key)]) && (strings.HasPrefix(key, Mark) || isOpaque(key[:lengthOf(key, inKey)])) {
		return key
	}
	return text
}

// spanOf returns the position in text of the first n bytes of rest, which must be a suffix of text.
func spanOf(text, rest string, n int) span {
	return span{len(text) - len(rest), len(text) - len(rest) + n}
}

// secretParameterLength returns the length of the value at the start of text, or 0 if it is unlikely to be a credential.
func secretParameterLength(name, parameter, text string) int {
	value := strings.TrimRight(text[:lengthOf(text, inParameter)], ".:,")
	if endsWithAny(name, keyNames) || endsWithAny(name, parameterNames) || slices.Contains(shortParameterNames, parameter) || isOpaque(value) {
		return len(value)
	}
	return 0
}

// passwordLength returns the length of the unquoted password that starts text. It returns 0 for an ordinary word in a sentence,
// such as "must" in "password: must be longer".
func passwordLength(text string, inSentence bool) int {
	if inSentence && text != "" && text[0] >= utf8.RuneSelf {
		return 0
	}
	if end := strings.IndexFunc(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'&;,}\，。；、）】」`, r) }); end >= 0 {
		text = text[:end]
	}
	if inSentence && isWord(strings.TrimRight(text, ".:")) {
		return 0
	}
	return len(text)
}

// looksLikeKey reports whether the value after a name such as "token: " is a key. It rejects ordinary error text, such as
// "oauth2: ", "invalid_grant", "DECLINED" or a URL.
func looksLikeKey(value string) bool {
	const shortest = 8
	if key, isWrapped := strings.CutSuffix(value, ":"); isWrapped { // usually a package, an exception or a resource
		return isOpaque(key) && count(key, isDigit) > 2 && !strings.ContainsAny(key, ":/")
	}
	if len(value) < shortest || strings.Contains(value, "://") {
		return false
	}
	capitals, digits := count(value, isUpper), count(value, isDigit)
	if capitals == len(value) || count(value, isLower) == len(value) {
		return len(value) >= 20 // longer than a word
	}
	return digits > 0 || capitals*3 >= len(value) && !strings.Contains(value, "_")
}

// isOpaque reports whether a value is long and random enough to be a credential, whatever its name.
func isOpaque(value string) bool {
	const shortest = 16
	var letters, capitals, digits int
	for i := 0; i < len(value); i += escapeLength(value[i:]) {
		c := value[i : i+1]
		letters, capitals, digits = letters+count(c, isLetter), capitals+count(c, isUpper), digits+count(c, isDigit)
	}
	return letters+digits >= shortest && letters > 2 && (digits > 0 || capitals*3 >= letters) // a timestamp has two letters, T and Z
}

// parameterBefore returns the name that ends at text[i], in lower case, if it names a query parameter. Otherwise it returns "".
func parameterBefore(text string, i int) string {
	start := i
	for start > 0 && inName(text[start-1]) {
		start--
	}
	if name, ok := strings.CutPrefix(text[start:i], "u0026"); ok { // & as encoding/json writes it
		return strings.ToLower(name)
	}
	if !endsWithAny(text[:start], []string{"?", "&", "&amp;", "#"}) {
		return ""
	}
	return strings.ToLower(text[start:i])
}

// cookiesLength measures a list such as "a=1; b=2".
func cookiesLength(text string) (n int) {
	for next := 0; ; next = n + len("; ") {
		name := next + lengthOf(text[next:], inName)
		if !strings.HasPrefix(text[name:], "=") {
			return n
		}
		if n = name + lengthOf(text[name:], inKey); !strings.HasPrefix(text[n:], "; ") {
			return n
		}
	}
}

func quoteAt(text string) string {
	for _, quote := range []string{`"`, `\"`, `\\\"`, `'`, "“", "「"} {
		if strings.HasPrefix(text, quote) {
			return quote
		}
	}
	return ""
}

// quotedLength returns the length of text up to the closing quote, or up to the end of the line. The quote argument is the
// opening quote.
func quotedLength(text, quote string) (n int) {
	switch quote {
	case "“":
		quote = "”"
	case "「":
		quote = "」"
	}
	for ; n < len(text) && text[n] != '\n' && !strings.HasPrefix(text[n:], quote); n++ {
		if text[n] == '\\' {
			n++
		}
	}
	return min(n, len(text))
}

// nameBefore returns the last letters before text[i], in lower case and without ASCII punctuation, so that
// SecretAccessKey and "secret_access_key" are the same.
func nameBefore(text string, i int) string {
	const most = 32
	name := make([]byte, 0, most)
	for _, c := range []byte(text[max(i-most, 0):i]) {
		if isAlphanumeric(c) {
			name = append(name, c|0x20)
		} else if c >= utf8.RuneSelf {
			name = append(name, c)
		}
	}
	return string(name)
}

func endsWithAny(text string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(text, ending) })
}
