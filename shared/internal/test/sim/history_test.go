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
	*Scenario
	Policy retry.Policy
	// Notices are what the dead-letter handler got.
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
	// seen has the traits that have played a part, and invocations those of the consumer.
	seen        map[Trait]bool
	invocations []*delivery
	// changed has when each ID was last put in the change log, and unlogged the rows written without that.
	changed  map[string]time.Duration
	unlogged []string
	// owners has the message of each name and ID, once the run is over.
	owners map[string]*Trace
	// names has the name of each ID seen in an envelope, for those that never ran.
	names sync.Map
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
	// Dismissed has the times at which an operator discarded or erased its letter.
	Dismissed []time.Duration
	// Settled is when an operator had recorded that its key's run took effect, or zero.
	Settled time.Duration
	// Parked is set if it waited in the bucket for its key, and Lost if a spill of it was lost.
	Parked, Lost bool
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
	// Step is Succeed or Duplicate if the step under Once ran or was skipped. InStep is set until its
	// outcome is known to be stored, and Unrecorded if a write by Once failed.
	Step               Act
	InStep, Unrecorded bool
	// Paused is set if Once made it wait after unknown outcomes.
	Paused bool

	// Shared is set if it was part of a batch handler's call that failed for several messages.
	Shared bool

	// follows is set if the call had an earlier message of its key.
	follows bool
	// earlier counts the message's runs before this one.
	earlier  int
	index    int
	process  *memstack.Process
	delivery *delivery
}

// Status is how an operator would see a letter at the end.
type Status struct {
	Name, ID string
	ledger.Status
}

// event is something that happened to some messages, which subjects identifies by ID or name.
type event struct {
	at                                  time.Duration
	subjects                            []string
	text                                string
	kill, dead, dismissed, parked, lost bool
	// disturbs is set if it may delay any message, and blinds if it may keep something out of the ledger.
	disturbs, blinds bool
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

func (h *History) begin(ctx context.Context, call engine.Call) *Run {
	h.mu.Lock()
	defer h.mu.Unlock()
	run := &Run{Name: nameIn(call.Message.Body), Message: *call.Message, Attempt: call.Attempt, Replay: call.Replay, MayHaveRun: call.MayHaveRun, Began: elapsed(), process: memstack.ProcessOf(ctx), delivery: deliveryOf(ctx)}
	trace := h.trace(run.Name)
	run.earlier = len(trace.Runs)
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

// saw records that a trait has played a part.
func (h *History) saw(t Trait) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen[t] = true
}

func (h *History) fault(ctx context.Context, text string, blinds bool) {
	h.note(event{at: elapsed(), subjects: deliveryOf(ctx).subjects, text: "FAULT " + text, disturbs: true, blinds: blinds})
}

func (h *History) note(e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events = append(h.events, e); strings.HasPrefix(e.text, "FAULT") {
		h.Injected++
	}
}

// traceOf returns the message that a letter is of, or nil for a request to release a key.
func (h *History) traceOf(l letter.Letter) *Trace {
	if name, known := h.names.Load(l.ID); known {
		return h.trace(name.(string))
	}
	return h.trace(nameIn(l.Message.Body))
}

// conclude assigns letters, log lines and events to the traces of their messages.
func (h *History) conclude() {
	owners := map[string]*Trace{}
	for id, name := range h.names.Range {
		owners[id.(string)] = h.trace(name.(string))
	}
	for _, l := range h.Letters {
		if trace := h.traceOf(l); trace != nil {
			trace.Letters, owners[l.ID] = append(trace.Letters, l), trace
		}
	}
	for _, trace := range h.Traces {
		owners[trace.Name], owners[trace.ID] = trace, trace
		for _, run := range trace.Runs {
			owners[run.Message.ID] = trace
		}
	}
	h.owners = owners
	for _, e := range h.logged("message discarded") {
		if trace := owners[e.subjects[0]]; trace != nil {
			trace.Discards = append(trace.Discards, e.at)
		}
	}
	for _, e := range h.events {
		for _, subject := range e.subjects {
			trace := owners[subject]
			switch {
			case trace == nil:
			case e.kill:
				trace.Kills++
			case e.dismissed:
				trace.Dismissed = append(trace.Dismissed, e.at)
			case e.dead:
				trace.Dead = append(trace.Dead, e.at)
			case e.parked:
				trace.Parked = true
			case e.lost:
				trace.Lost = true
			}
		}
	}
}

// logged returns the consumer's log lines that are about a message and have a text in them.
func (h *History) logged(text string) (events []event) {
	for line := range bytes.Lines(h.log.Bytes()) {
		if !bytes.Contains(line, []byte(text)) {
			continue
		}
		var entry struct {
			Time                time.Time
			Msg, Step, Consumer string
			ID                  string `json:"message_id"`
		}
		if must(json.Unmarshal(line, &entry)); entry.ID != "" && entry.Consumer == consumerName {
			events = append(events, event{at: entry.Time.Sub(epoch), subjects: []string{entry.ID}, text: "logged: " + entry.Msg + " " + entry.Step})
		}
	}
	return events
}

// Timeline lists all that happened to a message, in order.
func (h *History) Timeline(l *Trace) string {
	events := slices.DeleteFunc(slices.Concat(h.events, h.logged("")), func(e event) bool {
		return !slices.ContainsFunc(e.subjects, func(subject string) bool { return h.owners[subject] == l })
	})
	for _, r := range l.Runs {
		text := fmt.Sprintf("RAN attempt %d of replay %d until %s: %q, step %q, process survived: %t", r.Attempt, r.Replay, r.Ended, r.Act, r.Step, r.Survived)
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
