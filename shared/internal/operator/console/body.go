package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/protobody"
	"github.com/siding-dlq/siding/shared/internal/payload"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// The ways to look at a body.
const (
	viewDecoded = "decoded"
	viewJSON    = "formatted"
	viewText    = "text"
	viewHex     = "hex"
)

// The kinds of body.
const (
	kindJSON   = "JSON"
	kindText   = "text"
	kindBinary = "binary"
)

const (
	// maxPieces limits the HTML elements in a body that has no syntax highlighting. A browser takes minutes to lay out a
	// few hundred thousand.
	maxPieces = 20_000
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
	// Cut is true if only the first firstBytes are shown. Crowded is true if Pieces was truncated to maxPieces.
	Cut, Crowded bool
	// Note describes the decoded view, or says why there is none.
	Note string
}

// decoded is the payload inside a body. The text field is empty if the payload is the body itself.
type decoded struct{ text, note string }

// decode removes a body's wrappers and encodings, as a search does. It also decodes Protobuf if the letter's consumer
// has a type.
func (c *Console) decode(l ops.Letter) decoded {
	if l.Message.Body == redact.Mark {
		return decoded{note: "The body is not JSON, so all of it is masked."}
	}
	switch d, err := c.protobuf.Decode(l.Consumer, l.Message); {
	case err != nil:
		return decoded{note: capital(err.Error())}
	case d != nil && d.Partial:
		return decoded{string(d.JSON), "Decoded as " + d.Type + ". " + protobody.PartialNote}
	case d != nil:
		return decoded{string(d.JSON), "Decoded as " + d.Type + "."}
	}
	switch inner, err := payload.Open(l.Message); {
	case err != nil:
		return decoded{note: capital(err.Error())}
	case inner.Body != l.Message.Body:
		return decoded{payload.Text(inner.Body), "The decoded view shows what is inside the body's wrapper or encoding."}
	default:
		return decoded{}
	}
}

func kindOf(body string) string {
	switch {
	case !utf8.ValidString(body) || strings.ContainsRune(body, 0):
		return kindBinary
	case isShallowJSON(body):
		return kindJSON
	default:
		return kindText
	}
}

// viewsOf lists each kind's views, the default first.
var viewsOf = map[string][]string{kindJSON: {viewJSON, viewText, viewHex}, kindText: {viewText, viewHex}, kindBinary: {viewHex, viewText}}

func viewBody(body string, inner decoded, view string, whole bool) bodyView {
	b := bodyView{Size: len(body), Kind: kindOf(body), Note: inner.note}
	if b.Views = viewsOf[b.Kind]; inner.text != "" {
		b.Views = append([]string{viewDecoded}, b.Views...)
	}
	if !slices.Contains(b.Views, view) {
		view = b.Views[0]
	}
	if b.View = view; view == viewDecoded {
		body, view = inner.text, viewsOf[kindOf(inner.text)][0]
	}

	text := body
	switch view {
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
	if view == viewJSON && len(text) <= firstBytes {
		b.Pieces = colour(text)
	} else if b.Pieces = pieces(text); len(b.Pieces) > maxPieces {
		b.Pieces, b.Crowded = b.Pieces[:maxPieces], true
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
