package mask

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/siding-dlq/siding/shared/internal/redact"
)

const (
	// A value counts as prose if it has more than maxNameWords words, or more than maxNameCharacters characters from
	// scripts without spaces.
	maxNameWords, maxNameCharacters = 6, 30
	// A number is masked if it shares this many consecutive digits with a hidden value, however the digits are grouped.
	tellingDigits = 7
	// A hidden word with at least this many letters is also recognized at the start or end of a longer word.
	tellingLetters = 5
	// longestWord bounds the work of looking inside a word.
	longestWord = 40
)

// hiddenValues finds a letter's masked values in other texts. It matches parts of values, because an error may have truncated a
// value, split it or changed its case.
//
// Each word has a weight that rates how much it reveals. Consecutive words form a run if they are also adjacent in a hidden
// value. A run is masked once its total weight reaches the constant named enough. A surname is therefore masked on its own, but
// "order" or "17" is masked only next to other words from the same value.
type hiddenValues struct {
	weights    map[string]int
	neighbours map[[2]string]bool
	digits     map[string]bool
	// common holds the values that are just one common word.
	common map[string]bool
}

func newHiddenValues() hiddenValues {
	return hiddenValues{map[string]int{}, map[[2]string]bool{}, map[string]bool{}, map[string]bool{}}
}

// add records a hidden value as written, and in its lower-case, quoted and URL-escaped forms. Set mayBeProse for a single field.
// Do not set it for a whole body, whose length comes from having many fields and not from prose.
func (h hiddenValues) add(value string, mayBeProse bool) {
	prose := mayBeProse && (len(strings.Fields(value)) > maxNameWords || countUnspaced(value) > maxNameCharacters)
	asJSON, _ := json.Marshal(value)
	forms := []string{value, strings.ToLower(value), string(asJSON[1 : len(asJSON)-1]), strings.Trim(strconv.QuoteToASCII(value), `"`), url.QueryEscape(value)}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		h.addWords(form, prose)
	}
	for _, number := range groupedNumber.FindAllString(value, -1) {
		for _, digits := range digitWindows(number) {
			h.digits[digits] = true
		}
	}
}

func (h hiddenValues) addWords(value string, prose bool) {
	words := wordsOf(value)
	if len(words) == 1 && words[0].text == value && words[0].isCommon() {
		h.common[words[0].lower] = true
		return
	}
	for i, w := range words {
		share := (enough + len(words) - 1) / len(words) // so that the whole value always weighs enough to be masked
		h.weights[w.lower] = max(h.weights[w.lower], w.weight(prose), share)
		if i > 0 {
			h.neighbours[[2]string{words[i-1].lower, w.lower}] = true
		}
	}
}

func (h hiddenValues) maskIn(text string) string {
	if len(h.weights)+len(h.common) == 0 {
		return text
	}
	text = groupedNumber.ReplaceAllStringFunc(text, func(number string) string {
		if slices.ContainsFunc(digitWindows(number), func(digits string) bool { return h.digits[digits] }) {
			return redact.Mark
		}
		return number
	})
	var out strings.Builder
	copied := 0
	for words := wordsOf(text); len(words) > 0; {
		n, weight := 1, h.weightAt(text, words[0])
		for ; n < len(words) && h.neighbours[[2]string{words[n-1].lower, words[n].lower}]; n++ {
			weight += h.weightAt(text, words[n])
		}
		if weight >= enough {
			out.WriteString(text[copied:words[0].start] + redact.Mark)
			copied = words[n-1].end()
		}
		words = words[n:]
	}
	return out.String() + text[copied:]
}

func (h hiddenValues) weightAt(text string, w word) int {
	if h.common[w.lower] && standsAsValue(text[:w.start], text[w.end():]) {
		return enough
	}
	if letters := []rune(w.lower); tellingLetters < len(letters) && len(letters) <= longestWord && !w.isCommon() {
		for n := tellingLetters; n < len(letters); n++ {
			if h.weights[string(letters[:n])] >= enough || h.weights[string(letters[len(letters)-n:])] >= enough {
				return enough
			}
		}
	}
	return h.weights[w.lower]
}

// standsAsValue reports whether a word is used as a value, given the text before and after it. It is a value if it
// stands alone, follows an equals sign, or is in quotes without being a JSON key.
func standsAsValue(before, after string) bool {
	const quotes = "\"'`“”‘’「」"
	opening, _ := utf8.DecodeLastRuneInString(before)
	closing, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, `\`))
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, `"\ `))
	isKey := (previous == '{' || previous == ',') && strings.HasPrefix(strings.TrimLeft(after, `"\`), ":")
	return (before == "" && after == "") || opening == '=' || (strings.ContainsRune(quotes, opening) && strings.ContainsRune(quotes, closing) && !isKey)
}

// digitWindows returns every run of tellingDigits digits in a number, without its separators.
func digitWindows(number string) (windows []string) {
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, number)
	for i := range len(digits) - tellingDigits + 1 {
		windows = append(windows, digits[i:i+tellingDigits])
	}
	return windows
}
