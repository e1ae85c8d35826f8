package letter

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file reads Chinese, Japanese, Korean and Thai, where a value may touch the words around it.
// A run of such letters is a phrase. The words at its start and end are looked up in vocabulary.go, so that
// the masker can judge a neighbouring value by the same rules as in English.

// isUnspaced reports whether r is a letter in a script that needs no space before a number or a Latin word.
func isUnspaced(r rune) bool {
	return r >= '\u0e00' && isWordRune(r) && !unicode.IsDigit(r) &&
		(r == 'ー' || r == 'ｰ' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func startsUnspaced(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return isUnspaced(r)
}

// narrow returns the ASCII form of a full-width punctuation mark, spaced as it would be in English.
func narrow(mark string) string {
	switch mark {
	case "：":
		return ": "
	case "，", "、":
		return ", "
	case "（":
		return " ("
	case "【", "［":
		return " ["
	case "＝":
		return "="
	}
	return mark
}

// closers maps an opening quote or bracket to its closing character, where the two differ.
var closers = map[rune]string{
	'“': "”", '‘': "’", '「': "」", '『': "』", '《': "》", '«': "»",
	'【': "】", '（': "）", '［': "］", '(': ")", '[': "]",
}

func isWideQuote(r rune) bool { return strings.ContainsRune("“‘「『《«", r) }

// addressLength returns the length of the URL, ARN or path that starts text. The address stops at any character in ends.
// It also stops at a phrase that directly follows a letter or digit. A phrase after a slash or other punctuation is part of it.
func addressLength(text, ends string) int {
	previous := ' '
	for i, r := range text {
		if strings.ContainsRune(ends, r) || r >= utf8.RuneSelf && !isWordRune(r) || isUnspaced(r) && isWordRune(previous) && !isUnspaced(previous) {
			return i
		}
		previous = r
	}
	return len(text)
}

// phrase copies a run of unspaced letters, with * for a person's name in it.
func (m *masker) phrase() {
	end := strings.IndexFunc(m.rest, func(r rune) bool { return !isUnspaced(r) })
	if end < 0 {
		end = len(m.rest)
	}
	phrase := m.take(end)
	if m.isDataHere(phrase) {
		m.write("*", "")
		return
	}
	if m.gap == " " && m.last == "user" { // 用户 张三 不存在
		if n := nameLength(phrase); n > 0 {
			m.write("*", "")
			if phrase = phrase[n:]; phrase == "" {
				return
			}
		}
	}
	phrase = maskNames(phrase)
	key, before := keyAtEnd(phrase)
	if (key == "" || entities()[key]) && hasAnyPrefix(m.rest, ":", "：") && containsAny(phrase, notFoundPhrases) {
		key = notFound
	}
	m.write(phrase, key)
	if before != "" {
		m.beforeLast, _ = keyAtEnd(before)
	}
	m.afterPhrase = true
}

// isUserName reports whether word is a user's name, as in 用户alice不存在, and not a field's name, as in 用户openid不存在.
func (m *masker) isUserName(word string) bool {
	next, key := strings.TrimPrefix(m.rest, " "), keyOf(word)
	return !grammar()[key] && !strings.HasSuffix(key, "id") && !hasAnyPrefix(next, requiredPhrases...) &&
		(next == "" || hasAnyPrefix(next, predicates...))
}

// keyAtEnd looks for a known word at the end of a phrase. It returns the word's English key and the text before the word.
func keyAtEnd(phrase string) (key, before string) {
	for _, particle := range particles {
		if stem, ok := strings.CutSuffix(phrase, particle); ok {
			for start := max(len(stem)-longestPhraseWord, 0); start < len(stem); start++ {
				if key := phraseWords()[stem[start:]]; key != "" {
					return key, stem[:start]
				}
			}
		}
	}
	return "", ""
}

// keyAtStart returns the English key of the known word that starts text, or "".
func keyAtStart(text string) string {
	for n := min(len(text), longestPhraseWord); n > 0; n-- {
		if key := phraseWords()[text[:n]]; key != "" {
			return key
		}
	}
	return ""
}

// maskNames masks a name that follows a word for a person, as in 用户张三不存在, or that comes
// before a title, as in 田中様.
func maskNames(phrase string) string {
	var out strings.Builder
	copied := 0
	for i := range phrase {
		if i < copied {
			continue
		}
		if start := titledName(phrase[copied:i], phrase[i:]); start >= 0 {
			out.WriteString(phrase[copied:copied+start] + "*")
			copied = i
		} else if n := nameLength(phrase[i:]); n > 0 {
			if key, _ := keyAtEnd(phrase[:i]); key == "user" {
				out.WriteString(phrase[copied:i] + "*")
				copied = i + n
			}
		}
	}
	return out.String() + phrase[copied:]
}

// nameLength returns the length of the Chinese name that starts phrase, or 0.
// A name is a common family name plus one or two characters, and must be followed by a predicate or the end of the phrase.
func nameLength(phrase string) int {
	family, end := utf8.DecodeRuneInString(phrase)
	if !strings.ContainsRune(familyNames, family) || hasAnyPrefix(phrase, likeNames...) {
		return 0
	}
	for range 2 {
		_, size := utf8.DecodeRuneInString(phrase[end:])
		if end += size; size > 0 && (end == len(phrase) || hasAnyPrefix(phrase[end:], predicates...)) {
			return end
		}
	}
	return 0
}

// titledName finds a name that is followed by a title.
// If rest starts with a title and before ends with a name, it returns the index of the name in before. Otherwise it returns -1.
func titledName(before, rest string) int {
	if !hasAnyPrefix(rest, titles...) || hasAnyPrefix(rest, likeNames...) || hasAnySuffix(before, notNames...) {
		return -1
	}
	name := before[len(strings.TrimRightFunc(before, func(r rune) bool { return !unicode.Is(unicode.Hiragana, r) })):]
	if n := utf8.RuneCountInString(name); n < 1 || n > 8 {
		return -1
	}
	return len(before) - len(name)
}

func hasAnySuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
