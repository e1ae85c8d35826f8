package ops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/siding-dlq/siding/shared/letter"
)

// Preview summarizes the letters that an action will apply to.
type Preview struct {
	// Letters is how many the action applies to.
	Letters int `json:"letters"`
	// Unknown counts the letters whose outcome is unknown.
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

// previewCounts counts the letters for a Preview.
type previewCounts struct {
	letters, unknown int
	causes           map[CauseCount]int
	// leftOut counts the letters that the action does not apply to. Each key is the reason, worded to follow a count.
	leftOut map[string]int
}

func newPreviewCounts() *previewCounts {
	return &previewCounts{causes: map[CauseCount]int{}, leftOut: map[string]int{}}
}

func (n *previewCounts) add(l *Summary) {
	n.causes[CauseCount{Consumer: l.Consumer, CauseID: l.CauseID, Cause: l.Cause}]++
	if n.letters++; l.Reason == letter.Unknown {
		n.unknown++
	}
}

func (n *previewCounts) preview() Preview {
	p := Preview{Letters: n.letters, Unknown: n.unknown, Causes: []CauseCount{}}
	for cause, count := range n.causes {
		cause.Count = count
		p.Causes = append(p.Causes, cause)
	}
	slices.SortFunc(p.Causes, func(a, b CauseCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Consumer, b.Consumer), cmp.Compare(a.CauseID, b.CauseID))
	})
	for _, why := range slices.Sorted(maps.Keys(n.leftOut)) {
		p.Notes = append(p.Notes, fmt.Sprintf("Left out: %d %s.", n.leftOut[why], why))
	}
	return p
}
