package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/siding-dlq/siding/shared/settings"
)

// Return is a message in an adopted DLQ that looks like a replay that has come back.
type Return struct {
	SentReplay
	// SQSID is the message's id in the DLQ.
	SQSID string
}

type storedReturn struct {
	versioned
	SQSID string `json:"sqs_id"`
}

func (l Ledger) returnKey(r Return) Key {
	return l.shardedKey(settings.ReturnRows, r.ID, fmt.Sprintf("%s#%d", r.ID, r.Replay))
}

// ClaimReturns records which message is the return of each replay. The first message to claim a replay wins, and may repeat its
// claim. The result maps the SQS id of each winning message to its replay. Call it before saving their outcomes.
func (l Ledger) ClaimReturns(ctx context.Context, returns []Return) (map[string]SentReplay, error) {
	outcomeKey := func(r Return) Key { return l.outcomeKey(r.ID, r.Replay, DeadLettered) }
	var keys []Key
	for _, r := range returns {
		keys = append(keys, l.returnKey(r), outcomeKey(r))
	}
	stored := map[Key]bool{}
	for row, err := range l.get(ctx, keys) {
		if err != nil {
			return nil, err
		}
		stored[row.Key] = true
	}

	var mu sync.Mutex
	claimed := map[string]SentReplay{}
	err := inChunks(returns, 1, func(one []Return) error {
		r := one[0]
		if stored[outcomeKey(r)] && !stored[l.returnKey(r)] {
			return nil // an earlier release recorded a return, without recording which message it was
		}
		// With a fixed serial, only the first write and its repeats succeed.
		switch err := l.advance(ctx, l.returnKey(r), storedReturn{current, r.SQSID}, 1, r.At.Add(sentLife)); {
		case errors.Is(err, ErrConflict):
			return nil
		case err != nil:
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		claimed[r.SQSID] = r.SentReplay
		return nil
	})
	return claimed, err
}
