package mask

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// path is the names that lead to a field.
type path []string

// maskJSON replaces the values at the paths in a valid document, and returns them too. The rest
// stays byte for byte.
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

// value reads the next value. Paths holds what is left of those that lead to it.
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
	// A string where a path expects an object may be that object, encoded again.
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

// below returns the rest of each path that goes through a key. Case is ignored, as it is when Go
// decodes JSON, and a key such as "card.number" counts as two names.
func below(paths []path, key string) (rest []path) {
	names := strings.Split(key, ".")
	for _, p := range paths {
		n := min(len(p), len(names))
		if slices.EqualFunc(p[:n], names[:n], func(want, name string) bool { return want == "*" || strings.EqualFold(want, name) }) {
			rest = append(rest, p[n:])
		}
		if len(p) > 0 && p[0] == "*" && len(names) > 1 { // such as a map by email address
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
