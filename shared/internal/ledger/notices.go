package ledger

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/siding-dlq/siding/shared/settings"
)

// Notices is a consumer's record of the causes that have been reported to the alarm topic.
type Notices struct {
	// LastSeen is when a letter of each such cause was last archived, by cause id.
	LastSeen map[string]time.Time `json:"last_seen,omitempty"`
	// Count is how many notices have been made since CountedFrom.
	Count       int       `json:"count,omitempty"`
	CountedFrom time.Time `json:"counted_from,omitzero"`
	// HeldReported is the Began time of the newest cause of held messages that has been reported.
	HeldReported time.Time `json:"held_reported,omitzero"`
	// Unsent are the notices that SNS has not yet accepted.
	Unsent []Notice `json:"unsent,omitempty"`

	serial int64
}

// Notice is the content of one notification. A notice with no CauseID says that the hourly limit on notifications was reached.
type Notice struct {
	CauseID   string `json:"cause_id,omitempty"`
	Returning bool   `json:"returning,omitempty"`
	Reason    string `json:"reason,omitempty"`
	ErrorType string `json:"error_type,omitempty"`
	Code      string `json:"error_code,omitempty"`
	// Cause is empty unless the stage file asks for the cause's text.
	Cause   string    `json:"cause,omitempty"`
	Letters int       `json:"letters,omitempty"`
	At      time.Time `json:"at"`
	// ClaimedUntil keeps other archivers from sending the notice while one is trying to.
	ClaimedUntil time.Time `json:"claimed_until,omitzero"`
}

type storedNotices struct {
	versioned
	Notices
	// Writer is random. Without it, two archivers that made the same claim would both
	// succeed, because Advance accepts an identical write.
	Writer string `json:"writer"`
}

// All consumers share a partition, so that one query finds every unsent notice.
func (l Ledger) noticesKey() Key { return Key{settings.LedgerNotices, l.Consumer} }

// Notices reads the consumer's notices.
func (l Ledger) Notices(ctx context.Context) (Notices, error) {
	var n Notices
	err := decodeEach(l.get(ctx, []Key{l.noticesKey()}), func(row Row, stored storedNotices) {
		n, n.serial = stored.Notices, row.Serial
	})
	return n, err
}

// SaveNotices writes notices that were read and changed. The error is ErrConflict if
// someone else has written them since.
func (l Ledger) SaveNotices(ctx context.Context, n Notices) error {
	return l.advance(ctx, l.noticesKey(), storedNotices{current, n, rand.Text()}, n.serial+1, time.Time{})
}

// ConsumersWithUnsentNotices returns the names of the consumers that have any.
func ConsumersWithUnsentNotices(ctx context.Context, table Table) (consumers []string, err error) {
	err = decodeEach(seqOf(table.List(ctx, settings.LedgerNotices, 0)), func(row Row, stored storedNotices) {
		if len(stored.Unsent) > 0 {
			consumers = append(consumers, row.Sort)
		}
	})
	return consumers, err
}
