package ops

import (
	"slices"
	"time"
)

// Selection names the letters of a plan. A search would not find them all again, because a letter
// that fails anew has another time and may have another cause.
type Selection struct {
	letters []identity
	// oldest is when the first of them failed.
	oldest time.Time
	// blockedKeys has the hashes of the keys that were blocked behind them, by consumer.
	blockedKeys map[string][]string
}

func (s *Stage) selectionOf(letters []*storedCopy, blocks blocksBehind) Selection {
	selection := Selection{oldest: time.Now(), blockedKeys: blocks.hashes()}
	for _, c := range letters {
		selection.letters = append(selection.letters, identity{c.head.Consumer, c.head.ID})
		if renamed := s.currentName(c.head.Consumer); renamed != c.head.Consumer {
			selection.letters = append(selection.letters, identity{renamed, c.head.ID}) // the name under which it fails next
		}
		selection.oldest = earlier(selection.oldest, c.head.FailedAt)
	}
	return selection
}

// Narrow returns a filter for those of the selection's letters that meet f.
func (s Selection) Narrow(f Filter) Filter {
	f.among = make(map[identity]bool, len(s.letters))
	for _, id := range s.letters {
		f.among[id] = true
	}
	// The rest only saves reading.
	f.Since = later(f.Since, s.oldest.Add(-clockSlack))
	if f.Consumer == "" && len(s.letters) > 0 && !slices.ContainsFunc(s.letters, func(id identity) bool { return id.consumer != s.letters[0].consumer }) {
		f.Consumer = s.letters[0].consumer
	}
	return f
}
