package errkind

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// scan returns the strongest meaning of the table's phrases in a text: unrelated, refused, failed or
// unanswered. It reads each word at most once for each word of the longest phrase.
func scan(text string) meaning {
	if text == "" {
		return unrelated
	}
	text = strings.ToLower(text)
	root := phrases()
	found, stage := unrelated, unrelated // stage is connecting or calling, once the clause has said so
	unread := len(text)                  // how much text follows the last phrase
	for word, rest := nextWord(text); word != ""; word, rest = nextWord(rest) {
		if word == clauseEnd {
			stage = unrelated
			continue
		}
		m, after, ok := root.next[word].longest(rest)
		if !ok || len(after) >= unread { // a phrase inside a longer one does not count
			continue
		}
		unread = len(after)
		switch {
		case m == connecting || m == calling:
			stage = m
			continue
		case m == unrelated || m == interrupted && stage == unrelated:
			continue
		case m == broken || m == interrupted:
			m = unanswered
			if stage == connecting {
				m = refused
			}
		}
		found = max(found, m)
		if stage == connecting {
			stage = unrelated // a later failure may be that of another request
		}
	}
	return found
}

// node is a place in the tree of the table's phrases, which has one word on each branch.
type node struct {
	next    map[string]*node
	meaning meaning
	isEnd   bool
}

// longest follows the words of text from n. It returns the last phrase that it passed, and the text after it.
func (n *node) longest(text string) (m meaning, after string, ok bool) {
	for n != nil {
		if n.isEnd {
			m, after, ok = n.meaning, text, true
		}
		if last := n.next[noWord]; last != nil && !startsWithWord(text) {
			m, after, ok = last.meaning, text, true
		}
		var word string
		word, text = nextWord(text)
		n = n.next[word]
	}
	return m, after, ok
}

// phrases builds the tree at the first failure, so that a healthy consumer never pays for it.
var phrases = sync.OnceValue(func() *node {
	root := &node{}
	for _, row := range rules {
		root.add(strings.Fields(strings.ToLower(row.phrase)), row.meaning)
	}
	return root
})

// add adds each phrase that takes one alternative from every part.
func (n *node) add(parts []string, m meaning) {
	if len(parts) == 0 {
		n.meaning, n.isEnd = m, true
		return
	}
	for alternative := range strings.SplitSeq(parts[0], "|") {
		at := n
		if alternative == noWord {
			at = at.child(noWord)
		}
		for word, rest := nextWord(alternative); word != ""; word, rest = nextWord(rest) {
			at = at.child(word)
		}
		at.add(parts[1:], m)
	}
}

func (n *node) child(word string) *node {
	if n.next == nil {
		n.next = map[string]*node{}
	}
	if n.next[word] == nil {
		n.next[word] = &node{}
	}
	return n.next[word]
}

const (
	clauseEnd = ";"   // the word for a semicolon or a line break
	anyURL    = "://" // the word for a whole URL
	noWord    = "$"   // in a phrase, says that no word comes straight after it
)

// nextWord returns the first word of a lower-case text, or "" if it has none. A word is a run of ASCII
// letters, a number with any letters that touch its end, or one letter of another script. So
// "http503" is two words, "500ms" and "503.5" are one each, and no script needs spaces.
func nextWord(text string) (word, rest string) {
	for start, r := range text {
		end := start + 1
		switch {
		case r == ';' || r == '\n' || r == '；':
			return clauseEnd, text[start+utf8.RuneLen(r):]
		case r >= utf8.RuneSelf:
			if !unicode.IsLetter(r) {
				continue
			}
			end = start + utf8.RuneLen(r)
		case isLetter(byte(r)):
			for end < len(text) && isLetter(text[end]) {
				end++
			}
			if strings.HasPrefix(text[end:], anyURL) {
				for end < len(text) && text[end] > ' ' && text[end] != '"' && text[end] < utf8.RuneSelf {
					end++
				}
				return anyURL, text[end:]
			}
		case isDigit(byte(r)):
			for end < len(text) && (isDigit(text[end]) || isLetter(text[end]) ||
				(text[end] == '.' || text[end] == ',') && end+1 < len(text) && isDigit(text[end+1])) {
				end++
			}
		default:
			continue
		}
		return text[start:end], text[end:]
	}
	return "", ""
}

func startsWithWord(text string) bool {
	r, _ := utf8.DecodeRuneInString(strings.TrimLeft(text, " _"))
	return unicode.IsLetter(r)
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
