package sim

import (
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// freed returns when the message first stopped being a reason for its key to wait.
func (l *Trace) freed() (at time.Duration, ok bool) {
	ends := slices.Concat(l.Dismissed, l.Discards)
	for _, r := range l.Runs {
		if r.handled() {
			ends = append(ends, r.Ended)
		}
	}
	if len(ends) == 0 {
		return 0, false
	}
	return slices.Min(ends), true
}

// checkStrict checks that no message first runs until each earlier one of its key is handled or
// discarded, by a replay or an operator if it has a letter. A redriven message may be overtaken,
// and so may one that expired after it was parked.
func checkStrict(h *History, fail report) {
	if !h.has(strictOrder) {
		return
	}
	for i, earlier := range h.Traces {
		if earlier.Message.Key == "" || (earlier.Parked && earlier.hasLetter(letter.Expired)) || slices.ContainsFunc(earlier.Letters, func(l letter.Letter) bool { return l.Reason == letter.Redriven && l.Replay == 0 }) {
			continue
		}
		freed, ok := earlier.freed()
		for _, l := range h.Traces[i+1:] {
			if runs, _ := l.original(); l.Message.Key == earlier.Message.Key && len(runs) > 0 && (!ok || runs[0].Began < freed) {
				fail("the second ran while its key had to wait for the first", earlier, l)
			}
		}
	}
}

// checkOtherKeys checks that a key with no trouble of its own does not wait for an operator, who
// leaves most letters for hours.
func checkOtherKeys(h *History, fail report) {
	if !h.has(strictOrder) || h.has(brokenDeploy) {
		return
	}
	troubled := map[string]bool{}
	for _, l := range h.Traces {
		key := l.Message.Key
		troubled[key] = troubled[key] || l.Act != Succeed || l.InOutage || l.NotBefore > 0 || l.Kills > 0 || len(l.Letters) > 0
		if at, ok := l.finished(); !troubled[key] && (!ok || at-l.SentAt >= longBackoff) {
			fail("it waited behind a letter of another key", l)
		}
	}
}
