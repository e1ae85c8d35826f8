package ops

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// causeWords splits a cause into words, each with the punctuation that follows it. A long
// word is split too, so that a part of it fits a narrow column.
func causeWords(cause string) (words []string) {
	const maxLetters, maxPunctuation = 24, 4 // in columns
	var end, letters, punctuation int
	for characters := displaywidth.StringGraphemes(cause); characters.Next(); {
		character := characters.Value()
		r, _ := utf8.DecodeRuneInString(character)
		isLetter := unicode.IsLetter(r) || unicode.IsNumber(r) || r == '_' || r == '*'
		if punctuation >= maxPunctuation || (isLetter && (punctuation > 0 || letters >= maxLetters)) {
			words, cause = append(words, cause[:end]), cause[end:]
			end, letters, punctuation = 0, 0, 0
		}
		if end += len(character); isLetter {
			letters += columns(character)
		} else {
			punctuation += columns(character)
		}
	}
	return append(words, cause)
}

func fits(text string, width int) bool { return Shorten(text, width) == text }

// Distinguish shortens each cause to at most width columns, and keeps their order. A shortened cause keeps the words that
// distinguish it from the others, and has … in place of what is left out. The results still need escaping for display.
func Distinguish(causes []string, width int) []string {
	all := make([]*excerpt, len(causes))
	for i, cause := range causes {
		all[i] = &excerpt{words: causeWords(cause)}
	}
	markDifferences(all, 0)
	short := slices.Clone(causes)
	for i, e := range all {
		if !fits(causes[i], width) {
			short[i] = e.within(width)
		}
	}
	return short
}

// DistinguishEach is Distinguish for rows that each have a cause.
func DistinguishEach[T any](rows []T, causeOf func(T) string, width int) []string {
	causes := make([]string, len(rows))
	for i, row := range rows {
		causes[i] = causeOf(row)
	}
	return Distinguish(causes, width)
}

// excerpt is a cause split into words. The telling field holds the indexes of the words that distinguish it from other causes.
type excerpt struct {
	words   []string
	telling []int
}

// markDifferences fills in telling for a group of causes whose words are the same before index.
func markDifferences(group []*excerpt, index int) {
	if len(group) < 2 {
		return
	}
	byWord := map[string][]*excerpt{}
	for _, e := range group {
		if index < len(e.words) {
			byWord[e.words[index]] = append(byWord[e.words[index]], e)
		}
	}
	for _, same := range byWord {
		if len(same) < len(group) {
			for _, e := range same {
				e.telling = append(e.telling, index)
			}
		}
		markDifferences(same, index+1)
	}
}

// within keeps as many words as fit in width. It first keeps the distinguishing words, from last to first. It then keeps the two
// words after the last of those, and then words from the start of the cause.
func (e *excerpt) within(width int) string {
	kept := make([]bool, len(e.words))
	keep := func(i int) bool {
		if i < len(kept) && !kept[i] {
			kept[i] = true
			kept[i] = fits(e.join(kept), width)
		}
		return i < len(kept) && kept[i]
	}
	for _, i := range slices.Backward(e.telling) {
		keep(i)
	}
	if n := len(e.telling); n > 0 && keep(e.telling[n-1]+1) {
		keep(e.telling[n-1] + 2)
	}
	for i := range e.words {
		if !keep(i) {
			break
		}
	}
	if width < 1 {
		return ""
	}
	return e.join(kept)
}

func (e *excerpt) join(kept []bool) string {
	var text strings.Builder
	for i, word := range e.words {
		if kept[i] {
			text.WriteString(word)
		} else if i == 0 || kept[i-1] {
			text.WriteString("…")
		}
	}
	return text.String()
}
