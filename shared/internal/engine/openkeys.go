package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// OpenKeys are the hashes of the keys under Once whose steps a run has begun, and that may have taken
// effect without finishing. A failure records the first, so that giving up on it makes an unknown letter.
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

// noteOpenKeyIn does the same for a crash, from what its run left in the ledger.
func (inv *invocation) noteOpenKeyIn(crash *retry.Result, d *delivery) {
	ctx, cancel := context.WithTimeout(inv.handOffCtx, inv.Settings.Handling.Reserve/graceShare)
	defer cancel()
	key, run, err := inv.Ledger.OpenOnce(ctx, d.Message.ID, crash.RequestID)
	if err != nil {
		inv.Report("read its keys under Once", d.Message.ID, err)
	}
	// A replay may repeat only a run that began no later than its letter's last.
	crash.OnceKey, crash.StartedAt = key, retry.Later(crash.StartedAt, run.StartedAt)
}
