package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/settings"
)

// NoOutcome is the value of Claim.Until for a replay that was sent to a consumer outside Siding. Such a consumer reports no
// outcome, so the letter keeps StatusSent unless its message comes back.
var NoOutcome = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

// sentLife covers a message's time in the queue that it was sent to, and then in the DLQ.
const sentLife = 2*maxRetention + 24*time.Hour

// SentReplay links a replayed message to its letter. The archiver reads it to recognize a message that comes back to an adopted
// DLQ.
type SentReplay struct {
	ID     string    `json:"id"`
	Replay int       `json:"replay"`
	At     time.Time `json:"at"`
	// Origin is where the message first came from. Keeping it preserves the message's place in its group across replays.
	// It is zero if the letter has been erased.
	Origin message.Origin `json:"origin"`
}

type storedSent struct {
	versioned
	SentReplay
}

func (l Ledger) sentKey(sentAs string) Key { return l.shardedKey(settings.SentRows, sentAs, sentAs) }

// SaveSent records a replay under an id that its message will have if it comes back. A later replay
// replaces an earlier one.
func (l Ledger) SaveSent(ctx context.Context, sentAs string, r SentReplay) error {
	if err := l.advance(ctx, l.sentKey(sentAs), storedSent{current, r}, r.At.UnixMilli(), r.At.Add(sentLife)); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// SentReplays returns the replays that were saved under any of the ids.
func (l Ledger) SentReplays(ctx context.Context, sentAs []string) (map[string]SentReplay, error) {
	return getAll(ctx, l, sentAs, l.sentKey, func(s storedSent) SentReplay { return s.SentReplay })
}
