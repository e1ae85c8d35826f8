// Package discard records that letters are discarded or restored, and releases the keys that
// discarded letters block. Its caller finds the letters.
package discard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/siding-dlq/siding/shared/internal/handoff"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
	"github.com/siding-dlq/siding/shared/internal/strict"
)

// Letter is a message's latest letter, with its ledger record as it was when the letter was selected.
type Letter struct {
	ID, Key string
	// OnceKey is as in letter.Failure.
	OnceKey string
	Failure ledger.Failure
	Record  ledger.ReplayRecord
}

// FinishKeys marks the letters' consumer.Once keys as done.
//
// Call it before Save. That way, if it fails, the letters are still open and the discard can be run again.
func FinishKeys(ctx context.Context, l ledger.Ledger, letters []Letter, now func() time.Time) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(replay.ParallelWrites)
	for _, c := range letters {
		writes.Go(func() error { return l.FinishOnce(ctx, c.OnceKey, now()) })
	}
	return writes.Wait()
}

// Save adds an action to each letter's record. It skips a letter that someone else has acted on
// since it was selected. The counts are valid even with an error.
func Save(ctx context.Context, l ledger.Ledger, letters []Letter, action ledger.Action, now func() time.Time) (saved, skipped int, err error) {
	ids := make([]string, len(letters))
	for i, c := range letters {
		ids[i] = c.ID
	}
	logged, err := l.LogChanges(ctx, ids...)
	if err != nil {
		return 0, 0, err
	}
	var mu sync.Mutex
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(replay.ParallelWrites)
	for _, c := range letters {
		writes.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			// Date the action no earlier than the letter's last run. Otherwise a slow local clock
			// would make the letter look like a new failure.
			a := action
			a.At, a.Replay = slices.MaxFunc([]time.Time{now(), c.Failure.RanAt}, time.Time.Compare).UTC(), c.Record.LastReplay(c.Failure)
			// Do not cancel the write: it might still happen and go uncounted. The ledger applies its own timeout.
			err := logged.SaveRecord(context.WithoutCancel(ctx), c.ID, new(c.Record.With(a)))
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, ledger.ErrConflict):
				skipped++
			case err != nil:
				return err
			default:
				saved++
			}
			return nil
		})
	}
	err = writes.Wait()
	return saved, skipped, err
}

// Release releases each key that is blocked by one of the letters, provided that the ledger now shows that letter as
// discarded.
//
// Call it after Save. If a key were released first and Save then failed, later messages would overtake an open letter.
// In this order, a failure only leaves the key waiting until the discard is run again.
func Release(ctx context.Context, l ledger.Ledger, sender replay.Sender, letters []Letter, now func() time.Time) (released int, err error) {
	hashes := make([]string, len(letters))
	for i, c := range letters {
		hashes[i] = ledger.HashKey(c.Key)
	}
	blocks, err := l.Blocks(ctx, hashes)
	if err != nil {
		return 0, err
	}
	blocking := map[string]ledger.Failure{}
	for i, c := range letters {
		if blocks[hashes[i]].Letter == c.ID {
			blocking[c.ID] = c.Failure
		}
	}
	if len(blocking) == 0 {
		return 0, nil
	}
	records, err := l.Records(ctx, blocking)
	if err != nil {
		return 0, err
	}
	var requests []handoff.Envelope
	for _, c := range letters {
		if _, blocks := blocking[c.ID]; blocks {
			if status, _ := records[c.ID].StatusOf(c.Failure, now()); status == ledger.StatusDiscarded {
				requests = append(requests, strict.ReleaseRequest(c.Key, c.ID, now()))
			}
		}
	}
	return len(requests), cmp.Or(sender.SendEnvelopes(ctx, requests, now())...)
}
