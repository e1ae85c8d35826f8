package mask

import (
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

// word matches a mark too, so that masking twice changes nothing. An escape is matched apart
// from the word that follows it.
var word = regexp.MustCompile(regexp.QuoteMeta(redact.Mark) + `|\\u[0-9a-fA-F]{4}|\\[nrt]|%[0-9A-F]{2}|[\pL\pN]+`)

// hiddenWords holds the words of a letter's masked values, in lower case. Matching words and not
// whole values also finds a value that an error has cut, split or changed in case.
type hiddenWords map[string]bool

// add takes a value's words, as written and as they would be in quotes or in a URL.
func (h hiddenWords) add(value string) {
	asJSON, _ := json.Marshal(value)
	seen := map[string]bool{}
	for _, form := range []string{value, string(asJSON[1 : len(asJSON)-1]), strings.Trim(strconv.QuoteToASCII(value), `"`), url.QueryEscape(value)} {
		if seen[form] {
			continue
		}
		seen[form] = true
		for _, w := range word.FindAllString(form, -1) {
			h[strings.ToLower(w)] = true
		}
	}
}

func (h hiddenWords) maskIn(text string) string {
	if len(h) == 0 {
		return text
	}
	return word.ReplaceAllStringFunc(text, func(w string) string {
		if h[strings.ToLower(w)] {
			return redact.Mark
		}
		return w
	})
}
