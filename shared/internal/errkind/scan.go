package errkind

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// scan finds the rules' phrases in text, and returns the meaning with the highest priority: unrelated, refused, failed or
// unanswered. No phrase can skip over text, so the scan takes linear time.
func scan(text string) meaning {
	if text == "" {
		return unrelated
	}
	text = strings.ToLower(text)
	starts := phrases()
	found, current := unrelated, clause{}
	unread := len(text) // how much text follows the last phrase
	for word, rest := nextWord(text); word != ""; word, rest = nextWord(rest) {
		if word == clauseEnd {
			found, current = max(found, current.meaning()), clause{}
			continue
		}
		best := match{unread: unread} // a phrase inside the last one does not count
		for _, start := range starts[word] {
			best = start.extend(rest, best)
		}
		unread = best.unread
		current.add(best.meaning)
	}
	return max(found, current.meaning())
}

// clause accumulates the meanings of the phrases found so far in one clause.
type clause struct {
	found meaning
	// stage is connecting, calling or failed, depending on the clause's latest phrase.
	stage meaning
	// isVague is set by a vague phrase, and cleared by a later refusal.
	isVague bool
}

func (c *clause) add(m meaning) {
	if m&inCall != 0 && c.stage == unrelated || m&afterFailure != 0 && c.stage != failed {
		return
	}
	switch m &^= inCall | afterFailure; m {
	case unrelated:
	case calling:
		c.stage = calling
	case vague:
		c.stage, c.isVague = failed, true
	case connecting:
		c.found, c.stage, c.isVague = max(c.found, refused), connecting, false
	case broken:
		if c.stage != connecting {
			c.found = unanswered
		}
		c.stage = calling // a later failure may belong to a second request, which did connect
	default:
		c.found, c.stage, c.isVague = max(c.found, m), failed, c.isVague && m != refused
	}
}

func (c *clause) meaning() meaning {
	if c.isVague {
		return unanswered
	}
	return c.found
}

// node is a position in a rule's phrase. Each part of the phrase is a tree of its alternatives, with one word on each edge.
type node struct {
	next map[string]*node
	// then is the next part's tree, if an alternative ends here.
	then *node
	// isEnd is set on the node that follows the last part.
	isEnd   bool
	meaning meaning
}

// match is a phrase's meaning, and the length of the text that follows the phrase.
type match struct {
	meaning meaning
	unread  int
}

// extend matches the words of text against the tree at n. It returns the longest match, or the best argument if no match
// extends further than best does.
func (n *node) extend(text string, best match) match {
	switch {
	case n == nil:
		return best
	case n.isEnd && len(text) < best.unread:
		return match{n.meaning, len(text)}
	case n.next != nil:
		if last := n.next[noWord]; last != nil && !startsWithWord(text) {
			best = last.extend(text, best)
		}
		word, rest := nextWord(text)
		best = n.next[word].extend(rest, best)
		if word != "" && word != clauseEnd {
			best = n.next[anyWord].extend(rest, best)
		}
	}
	return n.then.extend(text, best)
}

// phrases maps each phrase's first word to the nodes that follow it. The map is built at the first
// failure, so a healthy consumer never pays for it.
var phrases = sync.OnceValue(buildPhrases)

func buildPhrases() map[string][]*node {
	starts := map[string][]*node{}
	for _, row := range rules {
		tree := &node{isEnd: true, meaning: row.meaning}
		for _, part := range slices.Backward(strings.Fields(strings.ToLower(row.phrase))) {
			tree = treeOf(part, tree)
		}
		for word, n := range tree.next {
			starts[word] = append(starts[word], n)
		}
	}
	return starts
}

func treeOf(part string, then *node) *node {
	root := &node{}
	for alternative := range strings.SplitSeq(part, "|") {
		at := root
		if alternative == noWord || alternative == anyWord {
			at = at.child(alternative)
		}
		for word, rest := nextWord(alternative); word != ""; word, rest = nextWord(rest) {
			at = at.child(word)
		}
		at.then = then
	}
	return root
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
	anyWord   = "*"   // in a phrase, stands for one word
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
