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

	"github.com/siding-dlq/siding/shared/internal/engine"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/message"
	"github.com/siding-dlq/siding/shared/retry"
)

// History is what was seen of a run, from outside the engine.
type History struct {
	Scenario
	Policy retry.Policy
	// Routed is set if the consumer has a dead-letter handler, and Notices are what that got.
	Routed  bool
	Notices []message.Message
	// Lives are in the order of sending.
	Lives    []*Life
	Letters  []letter.Letter
	Statuses []Status
	// Pending describes whatever was left at the end.
	Pending []string
	// Injected counts the faults.
	Injected int

	mu     sync.Mutex
	log    bytes.Buffer
	events []happening
	// names has the name of each ID seen in an envelope, for those that never ran.
	names sync.Map
}

// Life is what became of one message.
type Life struct {
	*Script
	// ID is the one that it was accepted with.
	ID      string
	Runs    []*Run
	Letters []letter.Letter
	// Discards are when the consumer logged one.
	Discards []time.Duration
	// Kills counts the injected faults that no consumer could tell from the message's
	// own crash: between the recorded start of a run and the record of its end,
	// the process was killed or that record lost.
	Kills int
	// Dead is when the DLQ took a letter of it.
	Dead []time.Duration

	events []happening
}

// Run is one call of the handler.
type Run struct {
	Name            string
	Message         message.Message
	Attempt, Replay int
	Began, Ended    time.Duration
	// Act is empty if the process ended before the handler had done anything.
	Act Act
	// Survived is set if the process outlived the run.
	Survived bool
}

// Status is how an operator would see a letter at the end.
type Status struct {
	Name, ID string
	ledger.Status
}

// happening is a line of the story of some messages, which it knows by ID or name.
type happening struct {
	at         time.Duration
	subjects   []string
	text       string
	kill, dead bool
}

func newHistory(s Scenario) *History {
	h := &History{Scenario: s}
	for _, script := range s.Scripts {
		h.Lives = append(h.Lives, &Life{Script: script})
	}
	return h
}

// life returns nil for a name that no script has.
func (h *History) life(name string) *Life {
	if i := slices.IndexFunc(h.Lives, func(l *Life) bool { return l.Name == name }); i >= 0 {
		return h.Lives[i]
	}
	return nil
}

func (h *History) script(name string) *Script { return h.life(name).Script }

func (h *History) accept(s *Script, id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.life(s.Name).ID = id
}

func (h *History) begin(call engine.Call) *Run {
	h.mu.Lock()
	defer h.mu.Unlock()
	run := &Run{Name: nameIn(call.Message.Body), Message: call.Message, Attempt: call.Attempt, Replay: call.Replay, Began: elapsed()}
	life := h.life(run.Name)
	life.Runs = append(life.Runs, run)
	return run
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
	h.note(happening{at: elapsed(), subjects: deliveryOf(ctx).subjects, text: "FAULT " + text})
}

func (h *History) note(e happening) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.events = append(h.events, e); strings.HasPrefix(e.text, "FAULT") {
		h.Injected++
	}
}

// conclude deals letters, log lines and events to the lives that they are about.
func (h *History) conclude() {
	owners := map[string]*Life{}
	for id, name := range h.names.Range {
		owners[id.(string)] = h.life(name.(string))
	}
	for _, l := range h.Letters {
		if life := h.life(nameIn(l.Message.Body)); life != nil {
			life.Letters, owners[l.ID] = append(life.Letters, l), life
		}
	}
	for _, life := range h.Lives {
		owners[life.Name], owners[life.ID] = life, life
		for _, run := range life.Runs {
			owners[run.Message.ID] = life
		}
	}
	for line := range bytes.Lines(h.log.Bytes()) {
		var entry struct {
			Time                time.Time
			Msg, Step, Consumer string
			ID                  string `json:"message_id"`
		}
		must(json.Unmarshal(line, &entry))
		if life := owners[entry.ID]; life != nil && entry.ID != "" && entry.Consumer == consumerName {
			at := entry.Time.Sub(epoch)
			life.events = append(life.events, happening{at: at, text: "logged: " + entry.Msg + " " + entry.Step})
			if entry.Msg == "message discarded" {
				life.Discards = append(life.Discards, at)
			}
		}
	}
	for _, e := range h.events {
		for _, subject := range e.subjects {
			if life := owners[subject]; life != nil {
				if life.events = append(life.events, e); e.kill {
					life.Kills++
				}
				if e.dead {
					life.Dead = append(life.Dead, e.at)
				}
			}
		}
	}
}

// ReplayRecord tells all that happened to a message, in order.
func (l *Life) ReplayRecord() string {
	events := slices.Clone(l.events)
	for _, r := range l.Runs {
		text := fmt.Sprintf("RAN attempt %d of replay %d until %s: %q, process survived: %t", r.Attempt, r.Replay, r.Ended, r.Act, r.Survived)
		events = append(events, happening{at: r.Began, text: text})
	}
	for _, letter := range l.Letters {
		text := fmt.Sprintf("LETTER %s of replay %d after %d attempts", letter.Reason, letter.Replay, letter.Attempts)
		events = append(events, happening{at: letter.FailedAt.Sub(epoch), text: text})
	}
	slices.SortFunc(events, func(a, b happening) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.text, b.text)) })
	times := fmt.Sprint(l.Times, " times")
	if l.Poison() {
		times = "always"
	}
	var story strings.Builder
	fmt.Fprintf(&story, "%s, key %q, sent at %s, scripted to %s %s\n", l.Name, l.Message.Key, l.SentAt, l.Act, times)
	for _, e := range events {
		fmt.Fprintf(&story, "%16s  %s\n", e.at.Round(time.Microsecond), e.text)
	}
	return story.String()
}
