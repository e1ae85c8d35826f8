package ops

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Selection names the letters of a plan. Repeating the search would not find them all, because a letter that fails again gets a
// new time and may get a new cause.
type Selection struct {
	stage *Stage
	lists []iter.Seq[*storedCopy]
	// blockedKeys has the hashes of the keys that those letters blocked, by consumer.
	blockedKeys map[string][]string
}

func (s *Stage) selectionOf(blocks blocksBehind, lists ...iter.Seq[*storedCopy]) Selection {
	return Selection{s, lists, blocks.hashes()}
}

// Narrow returns a filter that matches only the selection's letters that also meet f.
func (s Selection) Narrow(f Filter) Filter {
	f.among = map[uint64]bool{}
	oldest, consumers := time.Now(), map[string]bool{}
	for _, letters := range s.lists {
		for c := range letters {
			for _, name := range []string{c.head.Consumer, s.stage.currentName(c.head.Consumer)} { // its next failure has the current name
				f.among[identity{name, c.head.ID}.hash()], consumers[name] = true, true
			}
			oldest = earlier(oldest, c.head.FailedAt)
		}
	}
	// Narrowing by time and consumer does not change the result. It only saves reading.
	f.Since = retry.Later(f.Since, oldest.Add(-clockSlack))
	if f.Consumer == "" && len(consumers) == 1 {
		f.Consumer = slices.Collect(maps.Keys(consumers))[0]
	}
	return f
}
