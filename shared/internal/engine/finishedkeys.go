package engine

import (
	"sync"

	"github.com/siding-dlq/siding/shared/internal/ledger"
)

// FinishedKeys is a process's cache of the keys that have run to success under consumer.Once. With it, a
// duplicate needs no ledger call. The zero value is ready.
type FinishedKeys struct {
	mu sync.Mutex
	// When the recent map is full, it replaces the older map. The latest maxFinished keys are therefore always kept.
	recent, older map[string]ledger.OnceRun
}

const maxFinished = 1000

// Add caches a key's run if the run succeeded.
func (f *FinishedKeys) Add(key string, run ledger.OnceRun) {
	if run.State != ledger.OnceDone {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.recent == nil || len(f.recent) == maxFinished {
		f.recent, f.older = map[string]ledger.OnceRun{}, f.recent
	}
	f.recent[key] = run
}

// Get returns a key's successful run. The caller must check whether the key's window has ended.
func (f *FinishedKeys) Get(key string) (run ledger.OnceRun, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run, ok = f.recent[key]; !ok {
		run, ok = f.older[key]
	}
	return run, ok
}
