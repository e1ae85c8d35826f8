package mask

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// path is the names that lead to a field.
type path []string

// maskJSON masks the values at the given paths in a valid JSON document, and leaves every other byte unchanged. It also
// returns the values that it replaced.
func maskJSON(document string, paths []path) (masked string, values []string) {
	w := walker{document: document, tokens: json.NewDecoder(strings.NewReader(document))}
	w.value(paths)
	return w.out.String() + document[w.copied:], w.values
}

// walker ignores the decoder's errors, since its document is valid.
type walker struct {
	document string
	tokens   *json.Decoder
	out      strings.Builder
	copied   int
	values   []string
}

// value reads the next JSON value, and masks it or its fields. The paths are relative to that value.
func (w *walker) value(paths []path) {
	next := strings.TrimLeft(w.document[w.tokens.InputOffset():], ",: \t\r\n")
	named := slices.ContainsFunc(paths, func(p path) bool { return len(p) == 0 })
	if len(paths) > 0 && !named && (next[0] == '{' || next[0] == '[') {
		_, _ = w.tokens.Token()
		for w.tokens.More() {
			if next[0] == '[' {
				w.value(paths)
				continue
			}
			key, _ := w.tokens.Token()
			w.value(below(paths, key.(string)))
		}
		_, _ = w.tokens.Token()
		return
	}
	var raw json.RawMessage
	_ = w.tokens.Decode(&raw)
	// If a path expects an object but finds a string, the string may be that object in encoded form.
	if named || (next[0] == '"' && slices.ContainsFunc(paths, func(p path) bool { return p[0] != "*" }) && !isPlainText(raw)) {
		start := len(w.document) - len(next)
		w.out.WriteString(w.document[w.copied:start] + `"` + redact.Mark + `"`)
		w.copied, w.values = start+len(raw), append(w.values, string(raw))
	}
}

// isPlainText reports whether a JSON string cannot hold a JSON object, as text or in base64 or gzip.
func isPlainText(quoted []byte) bool {
	text := string(quoted[1:])
	return !strings.Contains(text, "{") && !slices.ContainsFunc([]string{"ey", "ew", "W3", "H4sI", `\u`}, func(start string) bool { return strings.HasPrefix(text, start) })
}

// below returns the paths that go through key, with the key removed from the front. It ignores case, as Go's JSON
// decoder does. A key such as "card.number" counts as two names.
func below(paths []path, key string) (rest []path) {
	names := strings.Split(key, ".")
	for _, p := range paths {
		n := min(len(p), len(names))
		if slices.EqualFunc(p[:n], names[:n], func(want, name string) bool { return want == "*" || strings.EqualFold(want, name) }) {
			rest = append(rest, p[n:])
		}
		if len(p) > 0 && p[0] == "*" && len(names) > 1 { // "*" also matches a whole key with dots, such as an email address
			rest = append(rest, p[1:])
		}
	}
	return rest
}

// scalarsOf returns the strings and numbers in a JSON value, without its keys.
func scalarsOf(value string) (scalars []string) {
	tokens := json.NewDecoder(strings.NewReader(value))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err != nil {
			return scalars
		}
		isKey := strings.HasPrefix(strings.TrimLeft(value[tokens.InputOffset():], " \t\r\n"), ":")
		if text, ok := token.(string); ok && !isKey {
			scalars = append(scalars, text)
		} else if number, ok := token.(json.Number); ok {
			scalars = append(scalars, number.String())
		}
	}
}
