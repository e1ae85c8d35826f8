package retry

import (
	"time"

	"github.com/siding-dlq/siding/shared/letter"
)

// In the first shortOutage of an outage a message returns about every shortOutageWait,
// so that it runs soon after the recovery. That takes as many receives as OutageBackoff
// would, whose first waits are shorter and whose last are longer.
const (
	shortOutage     = 80 * time.Second
	shortOutageWait = 10 * time.Second
)

// MayHold reports whether the brake may hold a message with this history. Its waits
// count against MaxOutage, whose receives they share.
func (p Policy) MayHold(h History, now time.Time) bool {
	last := h.Last().Outcome
	declaredTooLong := last == letter.OutcomeUnavailable && !h.OutageSince.IsZero() && now.Sub(h.OutageSince) >= p.MaxOutage
	return last.MayBeOutage() && h.OutageWaits < p.MaxOutage && !declaredTooLong
}

// Hold returns h with its next wait in an outage: about 2, 4 and 8 seconds, then 10, and
// later half of the time that it has waited so far. The wait ends by until, unless that is zero.
func Hold(h History, now, until time.Time, random float64) History {
	waited := h.OutageWaits
	if !h.OutageSince.IsZero() {
		waited = max(waited, now.Sub(h.OutageSince))
	}
	wait := OutageBackoff(waited, random)
	if waited < shortOutage {
		// The jitter spreads out messages that failed together, which makes their release gradual.
		wait = min(waited+2*time.Second, shortOutageWait-time.Second) + time.Duration(random*2*float64(time.Second))
		wait = wait.Round(time.Second)
	}
	h.OutageWaits += wait
	if h.NotBefore = now.UTC().Add(wait); !until.IsZero() && until.Before(h.NotBefore) {
		h.NotBefore = until
	}
	return h
}
