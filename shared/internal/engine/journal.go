package engine

import (
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
)

// Journal keeps an invocation's progress where it outlives the worker process, so
// that another worker can finish the invocation. Package supervisor implements it.
type Journal interface {
	// Store records a message's code, and its details unless they are nil. If the details do not fit, it
	// records neither, and ignores later calls for that message.
	Store(index int, code uint8, details []byte)
	// Load returns what was last recorded for a message.
	Load(index int) (code uint8, details []byte)
	// Times returns two shared integers that are zero at first. They hold the start of the invocation and the start of its latest
	// successful run, in Unix nanoseconds.
	Times() (began, lastSuccess *atomic.Int64)
	// Restarts returns how many workers have ended during this invocation.
	Restarts() int
	// LastCrash returns the exit status and the crash report of the previous worker. Both are empty if
	// it ended with ErrMustExit.
	LastCrash() (status, report string)
}

// A state is journaled as a one-byte code, with the phase in the low phaseBits bits and the action above them.
const phaseBits = 4

func phaseOf(code uint8) phase { return phase(code & (1<<phaseBits - 1)) }

// save journals a state. A healthy message has no details, so it costs no encoding.
func (inv *invocation) save(d *delivery, withDetails bool) {
	var data []byte
	if withDetails {
		data, _ = json.Marshal(d.state.details) // it has no field that can fail to encode
	}
	inv.journal.Store(d.Index, uint8(d.state.phase)|uint8(d.state.action)<<phaseBits, data)
}

// restore gives a delivery the state in which earlier workers left it.
func (inv *invocation) restore(d *delivery) {
	code, data := inv.journal.Load(d.Index)
	d.state.phase, d.state.action = phaseOf(code), retry.Action(code>>phaseBits)
	_ = json.Unmarshal(data, &d.state.details) // most deliveries have none
	if d.state.ID != "" {
		d.Message.ID = d.state.ID
	}
}

// Began implements Invocation.
func (inv *invocation) Began() time.Time { return time.Unix(0, inv.began.Load()).UTC() }

// Resumed implements Invocation.
func (inv *invocation) Resumed() bool { return inv.restarts() > 0 }

// IsDone implements Invocation.
func (inv *invocation) IsDone(index int) bool {
	if !inv.Resumed() {
		return false
	}
	code, _ := inv.journal.Load(index)
	return phaseOf(code) == done
}

func (inv *invocation) restarts() int {
	if inv.journal == nil {
		return 0
	}
	return inv.journal.Restarts()
}
