package letter

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// masker copies an error text in one pass, writing * in place of each value that is specific to one message. It uses the words
// on either side of a value to decide whether to mask it.
type masker struct {
	rest string
	out  []byte
	// last and beforeLast are the two most recent words, normalized by keyOf. gap is the punctuation since the last word.
	last, beforeLast, gap string
	// afterPhrase is set if the last word is in a script that is written without spaces, such as Chinese.
	afterPhrase bool
}

func mask(text string) string {
	m := masker{rest: text, out: make([]byte, 0, len(text))}
	for m.rest != "" {
		r, size := utf8.DecodeRuneInString(m.rest)
		if m.afterPhrase && m.gap == "" && (isWordRune(r) || r == '\'' || r == '/' && !startsUnspaced(m.rest[size:])) {
			m.gap = " " // English would have a space here
		}
		switch {
		case r == '"' || r == '`' || (r == '\'' && (m.gap != "" || len(m.out) == 0)), isWideQuote(r),
			closers[r] != "" && m.afterPhrase && len(m.gap) <= len(": ") && entities()[m.last]: // 用户[张三]
			m.quoted()
		case isUnspaced(r):
			m.phrase()
		case r == '{':
			m.write(maskObject(m.take(closing(m.rest, '{', '}'))), "")
		case r == '(' && strings.HasSuffix(m.gap, ")="): // Postgres: Key (email)=(value)
			m.take(closing(m.rest, '(', ')'))
			m.write("(*)", "")
		case r == '[' && (m.last == "map" && m.gap == "" || isIPv6(m.rest)):
			m.take(closing(m.rest, '[', ']'))
			m.write("*"+m.port(), "")
		case isWordRune(r) || (r == '/' && m.gap != "" && !strings.HasSuffix(m.gap, "<")):
			m.word()
		default:
			m.gap = m.gap[max(len(m.gap)-3, 0):] + narrow(m.rest[:size])
			m.out = append(m.out, m.take(size)...)
		}
	}
	return string(m.out)
}

func (m *masker) take(n int) (taken string) {
	taken, m.rest = m.rest[:n], m.rest[n:]
	return taken
}

// write appends a word or a value to the output. Consecutive values, as in a list or a date, become a single *.
func (m *masker) write(text, key string) {
	if text == "*" {
		trimmed := m.out
		for range 3 {
			if r, size := utf8.DecodeLastRune(trimmed); strings.ContainsRune(" ,:+-.=/，、－．", r) {
				trimmed = trimmed[:len(trimmed)-size]
			}
		}
		if n := len(trimmed); n > 0 && trimmed[n-1] == '*' && string(m.out[n:]) != ": " {
			m.out, text = trimmed, ""
		} else if n := len(m.out); n > 0 && m.out[n-1] == '-' {
			m.out = m.out[:n-1] // a minus sign
		}
	}
	m.out = append(m.out, text...)
	m.last, m.beforeLast, m.gap, m.afterPhrase = key, m.last, "", false
}

func (m *masker) quoted() {
	r, size := utf8.DecodeRuneInString(m.rest)
	quote, closer := m.rest[:size], cmp.Or(closers[r], m.rest[:size])
	end := strings.Index(m.rest, closer)
	if closer == quote {
		end = closingQuote(m.rest)
	}
	if end < 0 && quote != `"` {
		m.gap = quote
		m.out = append(m.out, m.take(size)...)
		return
	}
	if end < 0 { // the text was cut before the closing quote
		m.take(len(m.rest))
		m.write("*", "")
		return
	}
	whole := m.take(end + len(closer))
	value := whole[size:end]
	if plain, err := strconv.Unquote(whole); err == nil {
		value = plain
	}
	switch {
	case strings.HasPrefix(value, "{"):
		m.write(maskObject(value), "")
	case isURL(value): // net/http's form, for a request that got no answer: only the host matters
		origin, _ := splitURL(value)
		m.write(quote+origin+closer, "")
	case m.namesCode() && isCode(value), constantWord().MatchString(value) && !entities()[m.last] && !valueKeys()[m.last]:
		m.write(quote+value+closer, "")
	case isName(value) && m.namesSchema(value):
		m.write(quote+maskName(value)+closer, "")
	case proseKeys()[m.last] && (strings.Contains(value, " ") || strings.ContainsFunc(value, isUnspaced)):
		m.write(quote+mask(value)+closer, "")
	default:
		m.write("*", "")
	}
}

// namesCode reports whether the last words, such as "status code", introduce an error code.
func (m *masker) namesCode() bool { return codeKeys()[m.last] && !dataCodes()[m.beforeLast] }

// namesSchema reports whether a quoted name is part of the program, such as a column, and not a message's data.
// It judges by the surrounding words.
func (m *masker) namesSchema(name string) bool {
	switch m.last {
	case "key": // MySQL's "for key" and a validator's "Key:" introduce a schema name, but a cache key is data
		return m.beforeLast == "for" && bytes.Contains(m.out, []byte("Duplicate")) || m.gap == ": " && strings.HasPrefix(m.rest, " Error:")
	case "for":
		return m.beforeLast == "validation"
	case "reading": // Node's "(reading 'customerId')"
		if bytes.HasSuffix(m.out, []byte("(reading ")) {
			return true
		}
	case "named", "name": // Python's "No module named 'boto3'" and "name 'total' is not defined"
		if m.beforeLast == "module" || m.beforeLast == "import" || m.beforeLast == "nameerror" {
			return true
		}
	case "from", "to": // a change of state
		if m.afterPhrase {
			return containsAny(string(m.out), []string{"状态", "狀態"})
		}
		return stateWord().MatchString(name) && (m.last == "from" && strings.HasPrefix(m.rest, " to ") || m.beforeLast == "")
	}
	if schemaKeys()[m.last] {
		return !dataCodes()[m.beforeLast]
	}
	next := strings.TrimPrefix(m.rest, " ")
	return !entities()[m.last] && (schemaKeys()[keyOf(next[:wordLength(next)])] || schemaKeys()[keyAtStart(next)] || strings.HasPrefix(next, "object ") ||
		hasAnyPrefix(next, requiredPhrases...) && maskName(name) == name)
}

func (m *masker) word() {
	word := m.take(wordLength(m.rest))
	switch {
	case strings.HasPrefix(m.rest, "://"):
		url := word + m.rest[:addressLength(m.rest, " \n\"')>")]
		url = strings.TrimRight(url, ":,.;")
		m.take(max(len(url)-len(word), 0))
		origin, path := splitURL(url)
		m.write(origin+maskPath(path), "")
	case word == "arn" && strings.HasPrefix(m.rest, ":aws"):
		m.take(addressLength(m.rest, " \n\","))
		m.write("*", "")
	case isIPv4(word):
		m.write("*"+m.port(), "")
	case isHost(word) && (m.last == "lookup" || m.last == "host" || m.last == "tcp" || strings.Contains(word, ".") && portLength(m.rest) > 0):
		m.write(maskHost(word)+m.port(), "")
	case m.isCodeHere(word):
		m.write(word, "")
	case m.isDataHere(word):
		m.write("*", "")
	case schemaKeys()[m.last] && hasDigit(word) && numberedName().MatchString(word):
		m.write(word, "")
	default:
		masked := maskWord(word)
		m.write(masked, keyOf(masked))
	}
}

// port consumes the port that follows an address, and returns it. It returns "" for an ephemeral port.
func (m *masker) port() string {
	const firstEphemeral, grpcPorts = 32768, ":5005"
	port := m.take(portLength(m.rest))
	if port == "" || strings.HasPrefix(m.rest, "->") {
		return ""
	}
	if n, _ := strconv.Atoi(port[1:]); n >= firstEphemeral && !strings.HasPrefix(port, grpcPorts) {
		return ""
	}
	return port
}

// isCodeHere reports whether word, at this point in the text, is a status or an error code. It must contain a digit.
func (m *masker) isCodeHere(word string) bool {
	if !hasDigit(word) || !isCode(word) || portLength(m.rest) > 0 || hasAnyPrefix(m.rest, counters...) {
		return false
	}
	if m.namesCode() && (m.last != "error" || !strings.HasPrefix(m.gap, ":") || len(word) == 3) {
		return true
	}
	inBrackets := hasAnyPrefix(m.rest, ")", "]", "）", "】") && (strings.HasSuffix(m.gap, " (") || strings.HasSuffix(m.gap, " ["))
	if len(word) == 5 && inBrackets && bytes.Contains(m.out, []byte("pq: ")) {
		return true
	}
	if isVendorCode(word) {
		return inBrackets && !entities()[m.last] || hasAnyPrefix(m.rest, ":", "：") && m.gap == ": " || len(m.out) == 0 || m.afterPhrase && m.last == "returned" && m.gap == " "
	}
	startsClause := len(m.out) == 0 || strings.HasPrefix(m.gap, ": ") && !entities()[m.last] && !valueKeys()[m.last]
	return httpStatuses()[word] && (startsClause || inBrackets || replyWords()[m.last] || hasAnyPrefix(strings.TrimPrefix(m.rest, " "), statusPhrases...))
}

// isDataHere reports whether the words around a plain word show it to be a message's data.
func (m *masker) isDataHere(word string) bool {
	switch {
	case calendar()[word]:
		return hasDigit(m.rest[:min(len(m.rest), len(", Jan 2"))]) || bytes.HasSuffix(m.out, []byte("* "))
	case m.gap == "=" && m.last != "":
		return !m.namesCode() && !schemaKeys()[m.last] && !proseKeys()[m.last]
	case m.last == "" || len(m.gap) > 2:
		return false
	case m.last == notFound:
		return m.gap == ": " && m.rest == "" && word == maskWord(word) && !containsAny(word, notFoundPhrases)
	case startsUnspaced(word):
		return false
	case strings.HasSuffix(m.last, "id") && idKeys()[m.last]:
		return true
	case m.last == "code" && dataCodes()[m.beforeLast], entities()[m.last]:
		return len(word) > 3 && word == strings.ToUpper(word) || strings.Contains(word, "-") ||
			m.gap == " " && !grammar()[word] && hasAnyPrefix(m.rest, " not found", " does not ", " already ", " is ", " has ", " was ") ||
			m.afterPhrase && m.last == "user" && m.isUserName(word) ||
			m.gap == " " && m.beforeLast == "for" && !grammar()[word] && (m.rest == "" || m.rest[0] == ':') ||
			m.rest == "" && (m.beforeLast == "such" || m.beforeLast == "unknown") && !grammar()[word]
	}
	return m.last == "found" && m.gap == ": " && m.rest == "" && entities()[m.beforeLast]
}

// objectField matches a key and its value in JSON or in a Go value printed with %+v.
var objectField = lazy(`"?([A-Za-z_]+)"? ?: ?("(?:[^"\\]|\\.)*"|[\w.-]+)`)

// maskObject reduces an error body, such as an API's JSON response, to the error codes in it. If it has no code more specific
// than an HTTP status, the body's error messages are kept too.
func maskObject(object string) string {
	var codes, prose []string
	specific := false
	for _, field := range objectField().FindAllStringSubmatch(object, -1) {
		key, value := keyOf(field[1]), strings.Trim(field[2], `"`)
		switch {
		case (codeKeys()[key] || key == "type" || key == "param" || key == "field") && isCode(value):
			codes = appendNew(codes, key+": "+value)
			specific = specific || strings.HasSuffix(key, "code") && !httpStatuses()[value]
		case proseKeys()[key] && !strings.Contains(value, "{"):
			prose = appendNew(prose, key+": "+mask(value))
		}
	}
	if !specific {
		codes = append(codes, prose...)
	}
	if len(codes) == 0 {
		return "*"
	}
	return "{" + sortedList(codes) + "}"
}

func isWordRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// wordLength returns the length of the word that starts text. Punctuation inside an id, a path or an address is part of the word.
func wordLength(text string) int {
	end := 0
	for i, r := range text {
		if isUnspaced(r) && (text[0] != '/' || i == end && text[i-1] < utf8.RuneSelf && i > 1) {
			break // a phrase, unless it is a name in a path
		}
		if isWordRune(r) || i == 0 {
			end = i + utf8.RuneLen(r)
		} else if !strings.ContainsRune("-./+@%", r) {
			break
		}
	}
	const shortestBase64 = 20
	if end >= shortestBase64 && !strings.Contains(text[:end], ".") {
		if after := strings.TrimLeft(text[end:], "+/="); after == "" || strings.IndexByte(" ,)<\n", after[0]) >= 0 {
			return len(text) - len(after)
		}
	}
	return end
}

// closing returns the length of the bracketed part that starts text, or len(text) if the bracket is never closed.
func closing(text string, opener, closer byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += max(closingQuote(text[i:]), 0)
		case opener:
			depth++
		case closer:
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// closingQuote returns the index of the closing quote, or -1. The opening quote is text[0].
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			// An apostrophe inside a word, as in O'Neil, closes nothing.
			if next, _ := utf8.DecodeRuneInString(text[i+1:]); text[0] != '\'' || !isWordRune(next) || isUnspaced(next) {
				return i
			}
		}
	}
	return -1
}
