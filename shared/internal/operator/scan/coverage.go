package scan

import (
	"fmt"
	"time"

	"github.com/siding-dlq/siding/shared/internal/sqsio"
)

// Coverage says how much of a queue a scan saw.
type Coverage struct {
	At time.Time `json:"scanned_at,omitzero"`
	// Seen is exact, and Depth is SQS's estimate.
	Seen  int `json:"seen"`
	Depth int `json:"depth"`
	// Why says why some messages were not seen. It is empty if all were.
	Why string `json:"why_not_all,omitempty"`
}

// maxInFlight is SQS's approximate limit on a queue's in-flight messages.
const maxInFlight = 120_000

const (
	whyInterrupted = "the scan did not finish"
	whyFIFO        = "a FIFO queue shows at most the first 10 messages of each group, until those are deleted"
	whyInFlight    = "SQS lets about 120,000 messages be received at once, until some are deleted"
	whyHidden      = "another reader has hidden the rest, as a scan or a replay that was killed does for up to a minute"
	whyLostReply   = "a receive had to be retried, and the messages of a reply that was lost stay hidden for up to a minute"
	whyUnknown     = "the rest are delayed or have just arrived, or SQS's count is out of date"
)

// coverageOf compares the number of messages seen with the queue's counts before and after the scan. The counts are approximate,
// and may include a message twice while it is being received, so it uses the lower count. Reaching that count is not proof,
// because new messages may arrive while another reader hides older ones. So it also checks the in-flight count.
func coverageOf(seen int, before, after sqsio.Depth, fifo bool) Coverage {
	c := Coverage{At: time.Now().UTC(), Seen: seen, Depth: max(seen, after.InFlight, min(before.Total(), after.Total()))}
	switch {
	case seen == c.Depth:
	case seen >= maxInFlight*9/10:
		c.Why = whyInFlight
	case after.InFlight > seen:
		c.Why = whyHidden
	case fifo:
		c.Why = whyFIFO
	default:
		c.Why = whyUnknown
	}
	return c
}

// Whole reports whether the scan saw every message.
func (c Coverage) Whole() bool { return c.Why == "" }

// Hidden reports whether the messages that were not seen may appear within HideFor.
func (c Coverage) Hidden() bool { return c.Why == whyHidden || c.Why == whyLostReply }

// Lasting reports whether SQS's limits put some messages out of reach, so that repeating the scan would not help.
func (c Coverage) Lasting() bool { return c.Why == whyFIFO || c.Why == whyInFlight }

// Describe returns words such as "saw 10 of about 25 messages", with the reason.
func (c Coverage) Describe() string {
	switch {
	case !c.Whole():
		return fmt.Sprintf("saw %d of about %d messages, because %s", c.Seen, c.Depth, c.Why)
	case c.Seen == 1:
		return "saw the only message"
	case c.Seen == 0:
		return "saw no messages"
	default:
		return fmt.Sprintf("saw all %d messages", c.Seen)
	}
}
