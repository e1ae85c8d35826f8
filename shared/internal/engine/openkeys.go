package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// OpenKeys holds the hashes of a run's open consumer.Once keys. A key is open if its step has begun and
// may have taken effect, but has not finished. A failed run records the first open key. If the message
// is then given up on, its letter has the reason Unknown.
type OpenKeys struct {
	mu     sync.Mutex
	hashes []string
}

// Add opens a key.
func (k *OpenKeys) Add(hash string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hashes = append(k.hashes, hash)
}

// Remove closes a key.
func (k *OpenKeys) Remove(hash string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hashes = slices.DeleteFunc(k.hashes, func(open string) bool { return open == hash })
}

// List returns the keys in the order in which they were opened.
func (k *OpenKeys) List() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.hashes)
}

func (k *OpenKeys) noteIn(result *retry.Result) {
	if !result.Failed() {
		return
	}
	if open := k.List(); len(open) > 0 {
		result.OnceKey = open[0]
	}
}

// noteOpenKeyIn records a crashed run's open key in its result. It reads the key from the ledger.
func (inv *invocation) noteOpenKeyIn(crash *retry.Result, d *delivery) {
	ctx, cancel := context.WithTimeout(inv.handOffCtx, inv.Settings.Handling.Reserve/graceShare)
	defer cancel()
	key, run, err := inv.Ledger.OpenOnce(ctx, d.Message.ID, crash.RequestID)
	if err != nil {
		inv.Report("read its keys under Once", d.Message.ID, err)
	}
	// Under Once, a replay may repeat an unfinished step only if that step began no later than the letter's last run. The crash
	// becomes that last run, so it must not be dated before the step began.
	crash.OnceKey, crash.StartedAt = key, retry.Later(crash.StartedAt, run.StartedAt)
}
