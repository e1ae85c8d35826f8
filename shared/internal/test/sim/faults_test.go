package sim

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	fakesqs "github.com/siding-dlq/siding/shared/internal/emulate/sqs"
)

// Faults describes the failures to inject into one run.
type Faults struct {
	// One in Odds of calls and deliveries goes wrong, in each of the Periods.
	Odds    int
	Periods []Period
	Outages []Outage
	// BrokenDeploy is when the consumer cannot start. It outlasts a message's receives.
	BrokenDeploy Period
}

// Period is a stretch of time.
type Period struct{ From, To time.Duration }

func (s Period) has(t time.Duration) bool { return s.From <= t && t < s.To }

func (s Period) now() bool { return s.has(elapsed()) }

// Outage is a period in which each call to a service fails, or never answers.
type Outage struct {
	Period
	Service string
	Silent  bool
}

func (d dice) faults() Faults {
	if d.oneIn(10) {
		return Faults{}
	}
	f := Faults{Odds: pick(d, 5, 12, 40), Periods: []Period{{0, time.Minute + d.upTo(3*time.Minute)}}}
	// These coincide with the timer's first resend and the end of a long backoff.
	for _, at := range []time.Duration{15 * time.Minute, longBackoff} {
		f.Periods = append(f.Periods, Period{at, at + 2*time.Minute})
	}
	if d.oneIn(8) {
		from := d.upTo(sendingTime)
		f.BrokenDeploy = Period{from, from + 2*longBackoff}
		f.Periods = append(f.Periods, f.BrokenDeploy)
	}
	for range d.IntN(3) {
		from := pick(d, 0, d.upTo(5*time.Second), d.upTo(2*time.Minute))
		f.Outages = append(f.Outages, Outage{Period{from, from + d.upTo(90*time.Second)}, pick(d, memstack.SQS, memstack.S3, memstack.Ledger), d.oneIn(3)})
	}
	return f
}

// occurs decides at random whether a fault happens now.
func (f Faults) occurs(d dice) bool {
	return slices.ContainsFunc(f.Periods, Period.now) && d.oneIn(f.Odds)
}

// diceFor returns a random source for one decision. It depends on the seed, the time and what is being
// decided, and not on the order in which goroutines ask.
func (w *simulation) diceFor(what ...any) dice {
	h := fnv.New64a()
	fmt.Fprintln(h, elapsed().Nanoseconds(), what)
	return dice{rand.New(rand.NewPCG(w.Seed, h.Sum64()))}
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
	for _, e := range call.Entries {
		if strings.Contains(e.ID, "#changes#") { // its key is random
			text += " " + e.Body
		} else if !strings.Contains(e.ID, "#places") {
			text += " " + e.ID + e.MessageID + e.GroupID + nameIn(e.Body) + claimIndex.FindString(e.Body)
		}
	}
	return text
}

// intercept delays each AWS call of a process, and decides whether it fails.
func (w *simulation) intercept(call memstack.Call) fakesqs.Fault {
	defer w.wakeUp() // it may put a message in a queue
	d, process := w.diceFor(identity(call)), memstack.ProcessOf(call.Context)
	if !pass(call.Context, time.Millisecond+d.upTo(30*time.Millisecond)) || !process.Alive() {
		return fakesqs.Fault{Fail: true}
	}
	fault, what := w.faultFor(call, d)
	if what != "" {
		w.history.fault(call.Context, what+": "+nameOf(call))
	}
	w.history.watch(call, fault)
	if !process.Alive() {
		w.history.noteKill(call.Context)
		w.history.noteKillInOnce(call)
	}
	return fault
}

func (w *simulation) faultFor(call memstack.Call, d dice) (fault fakesqs.Fault, what string) {
	for _, outage := range w.Faults.Outages {
		if outage.Service == call.Service && outage.now() {
			if outage.Silent {
				pass(call.Context, time.Minute)
			}
			return fakesqs.Fault{Fail: true}, "outage"
		}
	}
	if !w.Faults.occurs(d) {
		return fakesqs.Fault{}, ""
	}
	switch d.IntN(7) {
	case 0:
		return fakesqs.Fault{Fail: true}, kill(memstack.ProcessOf(call.Context), d) + " before"
	case 1:
		return fakesqs.Fault{LoseReply: true}, kill(memstack.ProcessOf(call.Context), d) + " after"
	case 2:
		return fakesqs.Fault{Throttle: true}, "throttled"
	case 3:
		return fakesqs.Fault{LoseReply: true}, "reply lost"
	case 4, 5:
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
