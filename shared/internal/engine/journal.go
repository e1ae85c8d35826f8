package engine

import (
	"encoding/json"

	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Journal keeps an invocation's progress where it outlives the worker process, so
// that another worker can finish the invocation. Package supervisor implements it.
type Journal interface {
	// Store records a message's flags and, unless it is nil, a new detail.
	Store(index int, flags uint32, detail []byte)
	// Load returns what was last stored for a message.
	Load(index int) (flags uint32, detail []byte)
	// Restarts returns how many workers have ended during this invocation.
	Restarts() int
	// LastCrash returns the exit status and the crash report of the last of those.
	// Both are empty if it ended with ErrMustExit.
	LastCrash() (status, report string)
}

// progress is how far a delivery has got in this invocation, in any of its workers.
type progress uint32

const (
	running     progress = 1 << iota // the handler is running
	alone                            // that run has the worker to itself
	afterOthers                      // the worker had run other messages before it
	ran                              // a run has ended
	interrupted                      // a worker died during its latest run
	diedOnce                         // that has happened once in this invocation
	diedTwice                        // or more often
	handled
	skipped // as well as handled
	deadLettered
	discarded
	parked
	settling  // Batch.Settle has been called for it, so it must not run again
	settled   // that call has returned
	handedOff // the source needs nothing more for it
)

var endings = map[ledger.Ending]progress{ledger.Handled: handled, ledger.DeadLettered: deadLettered, ledger.Discarded: discarded, ledger.Parked: parked}

func (p progress) has(flags progress) bool { return p&flags != 0 }

// update sets and clears some of a delivery's flags.
func (inv *invocation) update(d *Delivery, set, unset progress) {
	if d.progress = d.progress&^unset | set; inv.journal != nil {
		inv.journal.Store(d.Index, uint32(d.progress), nil)
	}
}

// detail is what the journal keeps of a delivery besides its flags.
type detail struct {
	ID     string
	Failed bool `json:",omitempty"`
	// History is kept once a run has failed, and before a run whose crash would be charged. A new worker
	// would otherwise charge the crash on top of what another copy of the message has saved meanwhile.
	History *retry.History `json:",omitempty"`
}

func (inv *invocation) saveDetail(d *Delivery, isAlone bool) {
	if inv.journal == nil {
		return
	}
	saved := detail{ID: d.Message.ID, Failed: d.Ran()}
	if saved.Failed || isAlone {
		saved.History = &d.History
	}
	data, _ := json.Marshal(saved) // it has no field that can fail to encode
	inv.journal.Store(d.Index, uint32(d.progress), data)
}

// saveFailure records that a run has failed, together with the history that shows how.
func (inv *invocation) saveFailure(d *Delivery) {
	d.progress = d.progress&^(running|interrupted) | ran
	inv.saveDetail(d, false)
}

// Resumed implements Tracker.
func (inv *invocation) Resumed() bool { return inv.journal != nil && inv.journal.Restarts() > 0 }

// MarkHandedOff implements Tracker.
func (inv *invocation) MarkHandedOff(d *Delivery) { inv.update(d, handedOff, 0) }

// Restore implements Tracker.
func (inv *invocation) Restore(d *Delivery) (isHandedOff bool) {
	if !inv.Resumed() {
		return false
	}
	flags, data := inv.journal.Load(d.Index)
	d.progress = progress(flags)
	saved := detail{ID: d.Message.ID}
	_ = json.Unmarshal(data, &saved) // most deliveries have none
	d.Message.ID = saved.ID
	if saved.History != nil {
		d.History = *saved.History
	}
	// The earlier workers published no metrics, so what they did is counted again.
	if saved.Failed {
		inv.countFailure(d)
	}
	for ending, flag := range endings {
		if d.progress.has(flag) {
			inv.finish(d, ending)
		}
	}
	if d.progress.has(running) {
		deaths := diedOnce
		if d.progress.has(diedOnce) {
			deaths = diedTwice
		}
		d.diedJustNow = true
		inv.update(d, interrupted|deaths, running)
	}
	return d.progress.has(handedOff)
}

// Ran reports whether a run of the handler has ended in this invocation.
func (d *Delivery) Ran() bool { return d.progress.has(ran) }

// Interrupted reports whether a worker died during the message's latest run, and
// it is not known whose fault that was. If it is handed back, it is a suspect.
func (d *Delivery) Interrupted() bool { return d.progress.has(interrupted) }

// mayHaveRun reports whether there is any sign of an earlier run.
func (d *Delivery) mayHaveRun() bool {
	return len(d.History.Runs) > 0 || d.Replay > 0 || d.Isolation != nil || d.progress.has(diedOnce) || d.Redelivered
}
