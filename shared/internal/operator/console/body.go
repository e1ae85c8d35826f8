package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// The ways to look at a body.
const (
	viewJSON = "formatted"
	viewText = "text"
	viewHex  = "hex"
)

const (
	// firstBytes is how much of a body is shown by default, so that the page loads quickly.
	firstBytes = 64 << 10
	// maxDepth is the deepest JSON that is indented. Deeper nesting would multiply the body's size.
	maxDepth = 32
)

// bodyView is a body prepared for display, with the other views that it offers.
type bodyView struct {
	Size   int
	Kind   string
	Views  []string
	View   string
	Pieces []piece
	// Cut says that Pieces holds only the start.
	Cut bool
}

func viewBody(body, view string, whole bool) bodyView {
	b := bodyView{Size: len(body), Kind: "text", Views: []string{viewText, viewHex}}
	switch {
	case !utf8.ValidString(body) || strings.ContainsRune(body, 0):
		b.Kind, b.Views = "binary", []string{viewHex, viewText}
	case isShallowJSON(body):
		b.Kind, b.Views = "JSON", []string{viewJSON, viewText, viewHex}
	}
	if b.View = view; !slices.Contains(b.Views, view) {
		b.View = b.Views[0]
	}

	text := body
	switch b.View {
	case viewHex:
		text = hex.Dump([]byte(body))
	case viewJSON:
		// Indent moves only white space, so numbers, escapes and repeated keys stay as sent.
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(strings.TrimSpace(body)), "", "  ") // it is valid
		text = indented.String()
	}
	if b.Cut = !whole && len(text) > firstBytes; b.Cut {
		text = head(text, firstBytes)
	}
	if b.View == viewJSON {
		b.Pieces = colour(text)
	} else {
		b.Pieces = pieces(text)
	}
	return b
}

func isShallowJSON(body string) bool {
	if !json.Valid([]byte(body)) {
		return false
	}
	depth := 0
	for _, c := range []byte(jsonString.ReplaceAllLiteralString(body, "")) {
		switch c {
		case '{', '[':
			if depth++; depth > maxDepth {
				return false
			}
		case '}', ']':
			depth--
		}
	}
	return true
}

// jsonString also matches a string that was cut short.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)

// colour splits indented JSON into pieces for syntax highlighting.
func colour(text string) []piece {
	var all []piece
	done := 0
	for _, at := range jsonString.FindAllStringIndex(text, -1) {
		class := "string"
		if strings.HasPrefix(text[at[1]:], ":") {
			class = "name"
		}
		all = appendPieces(appendPieces(all, "", text[done:at[0]]), class, text[at[0]:at[1]])
		done = at[1]
	}
	return appendPieces(all, "", text[done:])
}
