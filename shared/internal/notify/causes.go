package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

const (
	// quietPeriod is how long a cause must go without letters before it can be reported again.
	quietPeriod = 6 * time.Hour
	// refreshAfter is how old a cause's LastSeen must be before it is updated. This avoids a ledger write for every batch in a
	// flood of letters.
	refreshAfter = 10 * time.Minute
	// A consumer reports at most maxNotices causes in a capPeriod.
	maxNotices = 10
	capPeriod  = time.Hour
	// maxRemembered is how many causes the ledger row holds, to keep it small. The least recently seen causes are dropped.
	maxRemembered = 200
)

// causesOf returns a notice for each cause among letters. The most common causes come first, so that maxNotices cuts off the
// rarest.
func causesOf(letters []letter.Letter, withText bool, now time.Time) []ledger.Notice {
	byCause, counted := map[string]ledger.Notice{}, map[[2]string]bool{}
	for _, l := range letters {
		notice, found := byCause[l.CauseID]
		if !found {
			notice = ledger.Notice{CauseID: l.CauseID, Reason: string(l.Reason), ErrorType: cut(l.ErrorType), Code: cut(l.Code), At: now}
			if withText {
				notice.Cause = cut(l.Cause)
			}
		}
		if l.Reason == letter.Unknown { // the advice for unknown letters is also safe for the cause's other letters
			notice.Reason = string(l.Reason)
		}
		if key := [2]string{l.CauseID, l.ID}; !counted[key] {
			counted[key] = true
			notice.Letters++
		}
		byCause[l.CauseID] = notice
	}
	return slices.SortedFunc(maps.Values(byCause), func(a, b ledger.Notice) int {
		return cmp.Or(cmp.Compare(b.Letters, a.Letters), cmp.Compare(a.CauseID, b.CauseID))
	})
}

// admit adds the new and returning causes to record.Unsent, and reports whether it changed record. A cause that is over the
// maxNotices limit is not remembered, so it can be reported when its next letter arrives.
func admit(record *ledger.Notices, causes []ledger.Notice, now time.Time) (changed bool) {
	if record.LastSeen == nil {
		record.LastSeen = map[string]time.Time{}
	}
	if now.Sub(record.CountedFrom) >= capPeriod {
		record.Count = 0
	}
	for _, notice := range causes {
		last, known := record.LastSeen[notice.CauseID]
		switch {
		case known && now.Sub(last) < quietPeriod:
			if now.Sub(last) >= refreshAfter {
				record.LastSeen[notice.CauseID], changed = now, true
			}
			continue
		case record.Count > maxNotices, len(record.Unsent) > maxNotices:
			// The second test keeps notices from piling up while the topic refuses them.
			continue
		case record.Count == maxNotices:
			notice = ledger.Notice{At: now}
		default:
			notice.Returning, record.LastSeen[notice.CauseID] = known, now
		}
		if record.Count == 0 {
			record.CountedFrom = now
		}
		record.Count++
		record.Unsent, changed = append(record.Unsent, notice), true
	}
	forgetOldest(record.LastSeen)
	return changed
}

func forgetOldest(lastSeen map[string]time.Time) {
	if extra := len(lastSeen) - maxRemembered; extra > 0 {
		ids := slices.SortedFunc(maps.Keys(lastSeen), func(a, b string) int { return lastSeen[a].Compare(lastSeen[b]) })
		for _, id := range ids[:extra] {
			delete(lastSeen, id)
		}
	}
}
