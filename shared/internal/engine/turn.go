package engine

import (
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
)

// Turn is what consumer.Once needs to know about a run and its message's earlier runs.
type Turn struct {
	Ledger   ledger.Ledger
	Finished *FinishedKeys
	// Pauses lasts as long as the process, and belongs to package once.
	Pauses    *sync.Map
	Build     string
	Now       func() time.Time
	MessageID string
	// Runs are the message's earlier runs.
	Runs []letter.Run
	// Crash is set if a worker's death interrupted the message's last run.
	Crash *retry.Crash
	// Alone is set if a crash would be charged to this run.
	Alone bool
	Open  *OpenKeys
	// Replay and UnknownAt are as in handoff.Envelope.
	Replay    int
	UnknownAt time.Time
	// Worker counts the invocation's earlier workers, and Index is the message's place in the batch.
	RequestID     string
	Worker, Index int
	StartedAt     time.Time
	// TimeLeft is the time until the invocation's deadline. The run cannot last longer.
	TimeLeft time.Duration
	// ReturnBy is a little after the run's timeout. A run that lasts much longer is abandoned as hung.
	ReturnBy time.Time
}

// currentRun is a run that is under way. It is the handler's context, and gives its Turn on demand.
type currentRun struct {
	runContext
	inv     *invocation
	input   *Input
	history *retry.History
	started time.Time
	alone   bool
	open    OpenKeys
}

func (r *currentRun) Turn() Turn {
	inv, d, started := r.inv, r.input, r.started
	t := Turn{
		Ledger: inv.Ledger, Finished: &inv.engine.finished, Now: inv.Now, MessageID: d.Message.ID, Runs: r.history.Runs, Replay: d.Replay, UnknownAt: d.UnknownAt,
		RequestID: inv.requestID, Worker: inv.restarts(), Index: d.Index, StartedAt: started, TimeLeft: inv.Settings.Handling.Timeout + inv.Settings.Handling.Reserve,
	}
	t.Pauses, t.Build, t.Crash = &inv.engine.pauses, inv.Function.Build, r.history.Crash
	t.Open, t.Alone = &r.open, r.alone
	t.ReturnBy = r.deadline.Add(inv.grace() / 2)
	if deadline, ok := inv.handlerCtx.Deadline(); ok {
		t.TimeLeft = time.Until(deadline)
	}
	return t
}
