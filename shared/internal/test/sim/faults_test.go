package sim

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
	"github.com/siding-dlq/siding/shared/settings"
)

// Faults describes the failures to inject into one run.
type Faults struct {
	// One in Odds of calls and deliveries goes wrong, in each of the Periods.
	Odds    int
	Periods []Period
	Outages []ServiceOutage
	// BrokenDeploy is when the consumer cannot start. It outlasts a message's receives.
	BrokenDeploy Period
}

// Period is a stretch of time.
type Period struct{ From, To time.Duration }

func (s Period) has(t time.Duration) bool { return s.From <= t && t < s.To }

func (s Period) now() bool { return s.has(elapsed()) }

// ServiceOutage is a period in which each call to a service fails, or never answers.
type ServiceOutage struct {
	Period
	Service string
	Silent  bool
}

func (d dice) faults() Faults {
	f := Faults{Odds: pick(d, 5, 12, 40), Periods: []Period{{0, time.Minute + d.upTo(3*time.Minute)}}}
	// These coincide with the timer's first resend and the end of a long backoff.
	for _, at := range []time.Duration{15 * time.Minute, longBackoff} {
		f.Periods = append(f.Periods, Period{at, at + 2*time.Minute})
	}
	return f
}

// occurs decides at random whether a fault of a trait happens now.
func (w *simulation) occurs(t Trait, d dice) bool {
	odds := w.Faults.Odds
	if t == kills {
		odds *= 3
	}
	if !w.has(t) || !slices.ContainsFunc(w.Faults.Periods, Period.now) || !d.oneIn(odds) {
		return false
	}
	w.history.saw(t)
	return true
}

// diceFor returns a random source for one decision. It depends on the seed, the time and what is being
// decided, and not on the order in which goroutines ask.
func (w *simulation) diceFor(what ...string) dice {
	return diceOf(w.Seed^uint64(elapsed())*0x9e3779b97f4a7c15, strings.Join(what, " "))
}

func nameOf(call memstack.Call) string {
	if call.Service == memstack.S3 {
		return call.Service + " " + call.Action
	}
	return call.Service + " " + call.Action + " " + call.Queue
}

// claimIndex tells apart the claims that duplicates in one batch make under Once.
var claimIndex = regexp.MustCompile(`"index":\d+,"request_id"`)

// identity returns a key that distinguishes concurrent calls and is the same in every run of a seed.
// It leaves out bodies and object keys, which depend on stack traces.
func identity(call memstack.Call) string {
	text := nameOf(call)
	if strings.Contains(call.Queue, "#rate#") { // every process writes the same row
		text += strings.Join(deliveryOf(call.Context).subjects, " ")
	}
	for _, e := range call.Entries {
		if strings.Contains(e.ID, changesInfix) { // its key is random
			text += " " + e.Body
		} else {
			text += " " + e.ID + e.MessageID + e.GroupID + nameIn(e.Body)
		}
		if strings.Contains(e.ID, "#once#") {
			text += claimIndex.FindString(e.Body)
		}
	}
	return text
}

// diceForCall gives different dice to calls that look the same and are made at one instant. With equal
// delays they would wake together, in an order that the runtime picks at random.
func (w *simulation) diceForCall(call memstack.Call) dice {
	w.callsMu.Lock()
	defer w.callsMu.Unlock()
	made := callAt{identity(call), elapsed()}
	w.calls[made]++
	return w.diceFor(made.identity + strings.Repeat(" again", w.calls[made]-1))
}

type callAt struct {
	identity string
	at       time.Duration
}

// intercept delays each AWS call of a process, and decides whether it fails.
func (w *simulation) intercept(call memstack.Call) fakesqs.Fault {
	defer w.wakeUp() // it may put a message in a queue
	d, process := w.diceForCall(call), memstack.ProcessOf(call.Context)
	if !pass(call.Context, time.Millisecond+d.upTo(30*time.Millisecond)) || !process.Alive() {
		w.history.watchOnce(call)
		return fakesqs.Fault{Fail: true}
	}
	fault, what := w.faultFor(call, d)
	if what != "" {
		w.history.fault(call.Context, what+": "+nameOf(call), call.Service == memstack.Ledger || !process.Alive())
	}
	w.history.watch(call, fault)
	w.watchBucket(call, d)
	if !process.Alive() {
		w.history.noteKill(call.Context)
		w.history.noteKillInOnce(call)
	}
	return fault
}

func (w *simulation) faultFor(call memstack.Call, d dice) (fault fakesqs.Fault, what string) {
	for _, outage := range w.Faults.Outages {
		if outage.Service == call.Service && outage.now() {
			if w.history.saw(downTrait(call.Service)); outage.Silent {
				pass(call.Context, time.Minute)
			}
			return fakesqs.Fault{Fail: true}, "outage"
		}
	}
	if w.occurs(kills, d) {
		if what = kill(memstack.ProcessOf(call.Context), d); d.oneIn(2) {
			return fakesqs.Fault{Fail: true}, what + " before"
		}
		return fakesqs.Fault{LoseReply: true}, what + " after"
	}
	if !w.occurs(failedCalls, d) {
		return fakesqs.Fault{}, ""
	}
	switch d.IntN(5) {
	case 0:
		return fakesqs.Fault{Throttle: true}, "throttled"
	case 1:
		return fakesqs.Fault{LoseReply: true}, "reply lost"
	case 2, 3:
		for _, e := range call.Entries {
			if d.oneIn(2) {
				fault.FailEntries = append(fault.FailEntries, e.ID)
			}
		}
		if len(fault.FailEntries) > 0 {
			return fault, "partly failed"
		}
	}
	return fakesqs.Fault{Fail: true}, "failed"
}

// watchBucket notes which messages are parked or spilled, and may lose a spill just before it is read.
func (w *simulation) watchBucket(call memstack.Call, d dice) {
	if call.Service != memstack.S3 || call.Action != "Get" {
		return
	}
	data, h := w.consumer.Bucket.Objects(call.Queue)[call.Queue], w.history
	if strings.HasPrefix(call.Queue, settings.ParkedPrefix) {
		h.note(event{at: elapsed(), subjects: h.subjectsOf(string(data)), text: "read from where it was parked", parked: true})
	}
	if !strings.HasPrefix(call.Queue, settings.SpillsPrefixOf(consumerName)) || data == nil {
		return
	}
	if h.saw(spills); w.has(lostSpill) && d.oneIn(2) {
		h.saw(lostSpill)
		w.consumer.Bucket.Remove(call.Queue)
		h.note(event{at: elapsed(), subjects: h.subjectsOf(`"message":` + string(data)), text: "its spill is lost", lost: true})
	}
}

// pass waits, and reports whether ctx and its process lasted that long.
func pass(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-memstack.ProcessOf(ctx).Ended():
	}
	return false
}

// kill ends either a process or its whole sandbox, and says which.
func kill(p *memstack.Process, d dice) string {
	if d.oneIn(2) {
		p.Kill()
		return "sandbox killed"
	}
	p.Exit()
	return "worker killed"
}
