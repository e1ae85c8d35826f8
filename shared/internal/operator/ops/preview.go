package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// Preview summarizes the letters that an action will apply to.
type Preview struct {
	// Letters is how many the action applies to.
	Letters int `json:"letters"`
	// Unknown counts those whose outcome is unknown.
	Unknown int `json:"unknown,omitempty"`
	// Causes breaks Letters down by cause, the largest first.
	Causes []CauseCount `json:"causes"`
	// Notes are warnings to show before confirming, such as which letters are left out and why.
	Notes []string `json:"notes,omitempty"`
}

// CauseCount counts one consumer's letters of one cause.
type CauseCount struct {
	Consumer string `json:"consumer"`
	CauseID  string `json:"cause_id"`
	Cause    string `json:"cause"`
	Count    int    `json:"count"`
}

func previewOf(letters []*storedCopy, leftOut map[string]int) Preview {
	counts := map[CauseCount]int{}
	for _, c := range letters {
		counts[CauseCount{Consumer: c.head.Consumer, CauseID: c.head.CauseID, Cause: c.head.Cause}]++
	}
	p := Preview{Letters: len(letters), Unknown: countOf(letters, (*storedCopy).isUnknown), Causes: []CauseCount{}}
	for cause, count := range counts {
		cause.Count = count
		p.Causes = append(p.Causes, cause)
	}
	slices.SortFunc(p.Causes, func(a, b CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.CauseID, b.CauseID))
	})
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		p.Notes = append(p.Notes, fmt.Sprintf("Left out: %d %s.", leftOut[why], why))
	}
	return p
}

// selectForAction returns the selected letters with the ledger records and positions
// that an action needs.
func (s *Stage) selectForAction(ctx context.Context, f Filter) (letters []*storedCopy, search *search, err error) {
	search = s.search(f)
	search.forAction, search.fullRecords = true, true
	selected, err := latest(ctx, search, func(c *storedCopy) *storedCopy {
		c.head.Error = "" // saves up to 4 KB a letter; previews show only the cause
		return c
	})
	if err != nil {
		return nil, search, err
	}
	for _, c := range selected {
		letters = append(letters, c)
	}
	return letters, search, nil
}
