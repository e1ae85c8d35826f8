package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
)

// History is what was seen of a run, from outside the engine.
type History struct {
	Scenario
	Policy retry.Policy
	// Routed is set if the consumer has a dead-letter handler, and Notices are what that got.
	Routed  bool
	Notices []message.Message
	// Traces are in the order of sending.
	Traces   []*Trace
	Letters  []letter.Letter
	Statuses []Status
	// Pending describes whatever was left at the end.
	Pending []string
	// Injected counts the faults.
	Injected int

	mu     sync.Mutex
	log    bytes.Buffer
	events []event
	// names has the name of each ID seen in an envelope, for those that never ran.
	names sync.Map
	// missedWrites has the ledger rows of Once that a fault has struck.
	missedWrites []string
}

// Trace records what happened to one message.
type Trace struct {
	*Script
	// ID is the one that it was accepted with.
	ID      string
	Runs    []*Run
	Letters []letter.Letter
	// Discards are when the consumer logged one.
	Discards []time.Duration
	// Kills counts the injected faults that look like the message's own crash: after the start of a run
	// was recorded, the process was killed or the record of its end was lost.
	Kills int
	// Dead has the times at which it reached the DLQ, as a letter or by a redrive.
	Dead []time.Duration
	// Dismissed has the times at which an operator discarded its letter.
	Dismissed []time.Duration

	events []event
}

// Run is one call of the handler.
type Run struct {
	Name            string
	Message         message.Message
	Attempt, Replay int
	Began, Ended    time.Duration
	// Act is empty if the process ended before the handler had done anything, or if Once did not call it.
	Act Act
	// Survived is set if the process outlived the run.
	Survived   bool
	MayHaveRun bool

	process *memstack.Process
}

// Status is how an operator would see a letter at the end.
type Status struct {
	Name, ID string
	ledger.Status
}

// event is something that happened to some messages, which subjects identifies by ID or name.
type event struct {
	at                    time.Duration
	subjects              []string
	text                  string
	kill, dead, dismissed bool
}

// trace returns nil for a name that no script has.
func (h *History) trace(name string) *Trace {
	if i := slices.IndexFunc(h.Traces, func(l *Trace) bool { return l.Name == name }); i >= 0 {
		return h.Traces[i]
	}
	return nil
}

func (h *History) accept(s *Script, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trace(s.Name).ID = id
}

func (h *History) begin(p *memstack.Process, call engine.Call) *Run {
	h.mu.Lock()
	defer h.mu.Unlock()
	run := &Run{Name: nameIn(call.Message.Body), Message: call.Message, Attempt: call.Attempt, Replay: call.Replay, MayHaveRun: call.MayHaveRun, Began: elapsed(), process: p}
	trace := h.trace(run.Name)
	trace.Runs = append(trace.Runs, run)
	return run
}

// runsAlone reports whether no other run is under way in the same process.
func (h *History) runsAlone(run *Run) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	beside := func(r *Run) bool { return r != run && r.process == run.process && r.Ended == 0 }
	return !slices.ContainsFunc(h.Traces, func(t *Trace) bool { return slices.ContainsFunc(t.Runs, beside) })
}

func (h *History) end(run *Run, survived bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	run.Ended, run.Survived = elapsed(), survived
}

func (h *History) notice(m message.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Notices = append(h.Notices, m)
}

func (h *History) fault(ctx context.Context, text string) {
	h.note(event{at: elapsed(), subjects: deliveryOf(ctx).subjects, text: "FAULT " + text})
}

func (h *History) note(e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events = append(h.events, e); strings.HasPrefix(e.text, "FAULT") {
		h.Injected++
	}
}

// conclude assigns letters, log lines and events to the traces of their messages.
func (h *History) conclude() {
	owners := map[string]*Trace{}
	for id, name := range h.names.Range {
		owners[id.(string)] = h.trace(name.(string))
	}
	for _, l := range h.Letters {
		if trace := h.trace(nameIn(l.Message.Body)); trace != nil {
			trace.Letters, owners[l.ID] = append(trace.Letters, l), trace
		}
	}
	for _, trace := range h.Traces {
		owners[trace.Name], owners[trace.ID] = trace, trace
		for _, run := range trace.Runs {
			owners[run.Message.ID] = trace
		}
	}
	for line := range bytes.Lines(h.log.Bytes()) {
		var entry struct {
			Time                time.Time
			Msg, Step, Consumer string
			ID                  string `json:"message_id"`
		}
		must(json.Unmarshal(line, &entry))
		if trace := owners[entry.ID]; trace != nil && entry.ID != "" && entry.Consumer == consumerName {
			at := entry.Time.Sub(epoch)
			trace.events = append(trace.events, event{at: at, text: "logged: " + entry.Msg + " " + entry.Step})
			if entry.Msg == "message discarded" {
				trace.Discards = append(trace.Discards, at)
			}
		}
	}
	for _, e := range h.events {
		for _, subject := range e.subjects {
			if trace := owners[subject]; trace != nil {
				if trace.events = append(trace.events, e); e.kill {
					trace.Kills++
				}
				if e.dismissed {
					trace.Dismissed = append(trace.Dismissed, e.at)
				}
				if e.dead {
					trace.Dead = append(trace.Dead, e.at)
				}
			}
		}
	}
}

// Timeline lists all that happened to a message, in order.
func (l *Trace) Timeline() string {
	events := slices.Clone(l.events)
	for _, r := range l.Runs {
		text := fmt.Sprintf("RAN attempt %d of replay %d until %s: %q, process survived: %t", r.Attempt, r.Replay, r.Ended, r.Act, r.Survived)
		events = append(events, event{at: r.Began, text: text})
	}
	for _, letter := range l.Letters {
		text := fmt.Sprintf("LETTER %s of replay %d after %d attempts", letter.Reason, letter.Replay, letter.Attempts)
		events = append(events, event{at: letter.FailedAt.Sub(epoch), text: text})
	}
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.text, b.text)) })
	times := fmt.Sprint(l.Times, " times")
	if l.Poison() {
		times = "always"
	}
	var timeline strings.Builder
	fmt.Fprintf(&timeline, "%s, key %q, once %q, sent at %s, scripted to %s %s\n", l.Name, l.Message.Key, l.OnceKey, l.SentAt, l.Act, times)
	for _, e := range events {
		fmt.Fprintf(&timeline, "%16s  %s\n", e.at.Round(time.Microsecond), e.text)
	}
	return timeline.String()
}
