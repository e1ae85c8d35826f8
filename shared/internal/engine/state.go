package engine

import (
	"fmt"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/strict"
)

// delivery is one message in one invocation.
type delivery struct {
	*Input
	// state is changed only by move, and by restore when a new worker starts.
	state state

	// These are loaded when the batch is opened, in each worker.
	timing timing
	// key is the message's key under strict_order, and otherwise nil.
	key *strict.Key
}

// state is how far a delivery has got. It is journaled, so it survives the death of a worker.
type state struct {
	phase phase
	// action is the fate's Action.
	action retry.Action
	details
}

// details are the part of a state that is empty for a message which simply succeeds.
type details struct {
	// History, if not nil, replaces Input.History.
	History *retry.History `json:",omitempty"`
	// Result is the latest run's result. It is nil if there was none, or if that run succeeded.
	Result *retry.Result `json:",omitempty"`
	// Fate's Action is always zero here. The action is kept in state.action.
	Fate retry.Fate `json:",omitzero"`
	// Alone is set if the latest run had the worker to itself, and Used is set if that worker had also
	// run other messages before.
	Alone, Used bool `json:",omitempty"`
	// Blame is set when a worker dies. It is cleared when the message runs again or is charged with the crash.
	Blame blame `json:",omitempty"`
	// Deaths counts the workers that died while the message ran, and Failures the runs that failed.
	Deaths, Failures int `json:",omitempty"`
	// Undone is set once the message has been left out of a call, or rolled back, because another message failed.
	Undone bool `json:",omitempty"`
	// ID is the message's ID if Input.RandomID is set, so that a new worker uses the same ID.
	ID string `json:",omitempty"`
}

type phase uint8

const (
	ready     phase = iota // it may pass the gates
	running                // the handler has been called
	ran                    // a run has ended, and its result waits for the judge
	decided                // it has a fate, whose letter and other writes are still to be made
	committed              // its fate is final, and waits for the source
	returned               // the source will deliver it again
	done                   // the source may acknowledge it
)

// The events that move a delivery.
type (
	started    struct{ alone, used bool }
	workerDied struct {
		blame blame
		crash *retry.Crash
	}
	// ended has a nil result for a success. A crash becomes a result only once it is traced to a message.
	ended struct{ result *retry.Result }
	// undone ends a run that had no effect on the message, because another in its call failed.
	undone struct{}
	// judged comes from the judge or from a gate. A nil history leaves the history unchanged.
	judged struct {
		history *retry.History
		fate    retry.Fate
	}
	// stored says whether the writes that a fate needs were made.
	stored  struct{ ok bool }
	settled struct{ done bool }
)

// apply changes the state by an event, and reports whether that event can happen in this phase.
// docs/contributors/architecture.md shows it as a table.
func (s *state) apply(in *Input, event any) (allowed bool) {
	from := s.phase
	switch e := event.(type) {
	case started:
		s.phase, s.Result, s.Blame, s.Alone, s.Used = running, nil, 0, e.alone, e.alone && e.used
		if in.RandomID {
			s.ID = in.Message.ID
		}
		if e.alone {
			s.pinHistory(in)
		}
		return from == ready
	case workerDied:
		s.phase, s.Blame, s.Deaths = ready, e.blame, s.Deaths+1
		if e.crash != nil { // store it in the history, as the message may be handed back before it runs again
			s.pinHistory(in)
			s.History = new(*s.History)
			s.History.Crash = e.crash
		}
		return from == running
	case undone:
		s.phase, s.Undone = ready, true
		return from == running
	case ended:
		s.phase, s.Result, s.Blame = ran, e.result, 0
		if e.result != nil && e.result.Failed() {
			if s.pinHistory(in); !e.result.IsRepeat {
				s.Failures++
			}
		}
		return from == running || from == ready
	case judged:
		if e.history != nil {
			s.History = e.history
		}
		s.phase = decided
		if e.fate.Action == retry.Run {
			s.phase = ready
		}
		s.setFate(e.fate)
		return from == ran || from == ready
	case stored:
		s.phase = committed
		if !e.ok {
			s.setFate(retry.Fate{Action: retry.Wait}) // the next delivery reaches the same fate
		}
		return from == decided
	case settled:
		s.phase = returned
		if e.done {
			s.phase = done
		}
		return from == committed
	}
	return false
}

// pinHistory puts the history in the state, so that it is journaled. Otherwise a new worker would read the history from the
// ledger again. A duplicate of the message may have changed that history, and this run would be added to the wrong count.
func (s *state) pinHistory(in *Input) {
	if s.History == nil {
		s.History = &in.History
	}
}

func (s *state) setFate(f retry.Fate) {
	s.action, s.Fate = f.Action, f
	s.Fate.Action = 0 // so that a plain fate leaves the details empty
}

// move applies an event to a delivery, and journals the new state.
func (inv *invocation) move(d *delivery, event any) {
	from, details := d.state.phase, d.state.details
	if !d.state.apply(d.Input, event) {
		panic(fmt.Sprintf("engine: an event came out of turn, in phase %d", from))
	}
	if inv.journal != nil {
		inv.save(d, d.state.details != details)
	}
}

func (d *delivery) fate() retry.Fate {
	f := d.state.Fate
	f.Action = d.state.action
	return f
}

func (d *delivery) history() *retry.History {
	if d.state.History != nil {
		return d.state.History
	}
	return &d.History
}

// hasBeenTried reports whether a suspect has run, or has had an earlier crash traced to it, in this invocation.
func (d *delivery) hasBeenTried() bool { return d.state.Alone || d.state.Result != nil }
