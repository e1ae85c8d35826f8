package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
)

// Turn is a run's place among the runs of its message.
type Turn struct {
	Ledger    ledger.Ledger
	Finished  *FinishedKeys
	Now       func() time.Time
	MessageID string
	// Runs are the message's earlier runs.
	Runs []letter.Run
	// Replay is as in Call, and ReplayedAt is when that replay was sent.
	Replay     int
	ReplayedAt time.Time
	// Worker counts the invocation's earlier workers, and Index is the message's place in the batch.
	RequestID     string
	Worker, Index int
	StartedAt     time.Time
	// TimeLeft is how long the invocation, and so this run, can last at most.
	TimeLeft time.Duration
	// ReturnBy is a little after the run's timeout. A run that lasts much longer is abandoned as hung.
	ReturnBy time.Time
	// AfterLetter sets a function to call if this run makes a letter, once the DLQ has accepted that.
	// It is not called if the letter is left to a later worker or invocation.
	AfterLetter func(func(context.Context))
}

// currentRun is a run that is under way. It is the handler's context, and gives its Turn on demand.
type currentRun struct {
	runContext
	inv         *invocation
	delivery    *Delivery
	started     time.Time
	afterLetter atomic.Pointer[func(context.Context)]
}

func (r *currentRun) Turn() Turn {
	inv, d, started := r.inv, r.delivery, r.started
	t := Turn{
		Ledger: inv.Ledger, Finished: &inv.engine.finished, Now: inv.Now, MessageID: d.Message.ID, Runs: d.History.Runs, Replay: d.Replay, ReplayedAt: d.Born,
		RequestID: inv.requestID, Index: d.Index, StartedAt: started, TimeLeft: inv.Settings.Handling.Timeout + inv.Settings.Handling.Reserve,
	}
	t.ReturnBy = r.deadline.Add(inv.grace() / 2)
	t.AfterLetter = func(f func(context.Context)) { r.afterLetter.Store(&f) }
	if deadline, ok := inv.handlerCtx.Deadline(); ok {
		t.TimeLeft = time.Until(deadline)
	}
	if inv.journal != nil {
		t.Worker = inv.journal.Restarts()
	}
	return t
}

// FinishedKeys is a process's cache of the keys that have run to success under consumer.Once.
// It saves a duplicate its call. The zero value is ready.
type FinishedKeys struct {
	mu sync.Mutex
	// When recent is full it replaces older, so the latest maxFinished keys are always kept.
	recent, older map[string]ledger.OnceRun
}

const maxFinished = 1000

// Add keeps a key's run, if that succeeded.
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

// Get returns a key's successful run, whose window may have ended.
func (f *FinishedKeys) Get(key string) (run ledger.OnceRun, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if run, ok = f.recent[key]; !ok {
		run, ok = f.older[key]
	}
	return run, ok
}
