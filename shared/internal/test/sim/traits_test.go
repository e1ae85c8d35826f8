package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/emulate/memstack"
	"github.com/siding-dlq/siding/shared/letter"
)

// Trait is a feature that a scenario uses, or a fault that it meets.
type Trait string

// The traits that code outside the table asks about.
const (
	steady        Trait = "steady traffic"
	slowRetries   Trait = "slow retries"
	strictOrder   Trait = "strict_order"
	onceWhole     Trait = "Once"
	onceStep      Trait = "Once on a step"
	lostAnswers   Trait = "lost answers"
	refunds       Trait = "two Onces"
	crashReport   Trait = "crash report"
	batches       Trait = "batch handler"
	allOrNothing  Trait = "AllOrNothing"
	namedErrors   Trait = "Fail"
	ttl           Trait = "ttl"
	spills        Trait = "spills"
	discarding    Trait = "on_exhausted: discard"
	requeuing     Trait = "on_exhausted: requeue"
	rateLimit     Trait = "rate"
	hook          Trait = "hook"
	routed        Trait = "on_dead_letter"
	priorities    Trait = "priorities"
	anonymous     Trait = "no message ids"
	unsupervised  Trait = "no supervisor"
	badMessages   Trait = "bad messages"
	crash         Trait = "crash"
	hang          Trait = "hang"
	lostSandbox   Trait = "lost sandbox"
	flood         Trait = "flood of poison"
	outage        Trait = "outage"
	totalOutage   Trait = "total outage"
	failedCalls   Trait = "failed calls"
	kills         Trait = "kills"
	badDeliveries Trait = "faults of delivery"
	brokenDeploy  Trait = "broken deploy"
	lostSpill     Trait = "lost spill"
	earlyReplay   Trait = "early replay"
	dismissal     Trait = "operator's discard"
	erasure       Trait = "operator's erase"
	shardsSplit   Trait = "shards split"
	shardsMerge   Trait = "shards merge"
	shardsRoll    Trait = "shards roll over"
)

// row says when a seed draws a trait, what that changes, and how to tell that it played a part.
type row struct {
	Trait
	percent int
	// on limits it to some sources. It needs, or cannot go with, the traits of earlier rows.
	on       func(Source) bool
	needs    Trait
	excludes []Trait
	// setting is a line of the consumer in the stage file, and set makes any other change.
	setting string
	set     func(*Scenario, dice)
	// seen is nil if the simulation calls History.saw instead.
	seen func(*History) bool
}

// traits has a row for each feature and fault. A seed draws each with dice of its own, so a new row
// leaves the other draws as they were. TestEveryPairOfTraits then covers it beside every other row.
var traits = slices.Concat([]row{
	{Trait: steady, percent: 25, set: steadyTraffic, seen: whenDrawn},
	{Trait: slowRetries, percent: 12, seen: anyRun(func(r *Run) bool { return r.Attempt > 1 }), set: func(s *Scenario, _ dice) {
		s.Attempts, s.Backoff = max(s.Attempts, 2), "fixed: "+longBackoff.String()
	}},
	{Trait: strictOrder, percent: 50, on: ordered, setting: "strict_order: true", seen: anyTrace(func(l *Trace) bool { return l.Parked })},
	{Trait: onceWhole, percent: 20, seen: anyAct(Duplicate), set: func(s *Scenario, d dice) {
		for i, script := range s.Scripts {
			script.OnceKey = fmt.Sprint("payment-", d.IntN(1+i*pick(d, 1, 20)))
		}
	}},
	{Trait: refunds, percent: 50, needs: onceWhole, seen: anyTrace(func(l *Trace) bool { return l.IsRefund && len(l.Runs) > 0 }), set: func(s *Scenario, d dice) {
		scope := pick(d, "", "refund")
		someScripts(3, func(s *Script) { s.IsRefund, s.Scope = true, scope })(s, d)
	}},
	{Trait: lostAnswers, percent: 50, needs: onceWhole, set: misbehave(8, LoseAnswer), seen: anyAct(LoseAnswer)},
	{Trait: onceStep, percent: 20, seen: anyRun(func(r *Run) bool { return r.Step == Duplicate })},
	{Trait: batches, percent: 40, excludes: []Trait{onceWhole, onceStep}},
	{Trait: allOrNothing, percent: 50, on: ordered, needs: batches},
	{Trait: namedErrors, percent: 50, needs: batches},
	{Trait: "delays", percent: 20, on: Source.hasAttributes, set: delayMessages, seen: anyTrace(func(l *Trace) bool { return l.NotBefore > 0 && len(l.Runs) > 0 })},
	{Trait: ttl, percent: 25, set: expireMessages, seen: anyTrace(func(l *Trace) bool { return l.hasLetter(letter.Expired) })},
	{Trait: spills, percent: 8, set: func(s *Scenario, d dice) {
		big := pick(d, s.Scripts[:len(s.Scripts)/2]...)
		big.Act, big.Times, big.Padding = pick(d, Fail, Reject), always, spillBytes
	}},
	{Trait: discarding, percent: 12, set: retrySetting("on_exhausted: discard"), seen: anyTrace(func(l *Trace) bool { return len(l.Discards) > 0 })},
	{
		Trait: requeuing, percent: 15, on: func(s Source) bool { return !s.Ordered }, excludes: []Trait{discarding, slowRetries},
		set: retrySetting("on_exhausted: requeue, max_age: 1m"), seen: (*History).requeued,
	},
	{Trait: hook, percent: 30},
	{Trait: routed, percent: 15, setting: "on_dead_letter: [" + handlerName + "]", seen: func(h *History) bool { return len(h.Notices) > 0 }},
	{Trait: priorities, percent: 25, on: named("sqs"), setting: "priorities: {urgent: 2, normal: 2}", seen: whenDrawn,
		set: someScripts(3, func(s *Script) { s.Urgent = true })},
	{Trait: rateLimit, percent: 20, on: func(s Source) bool { return !s.hasShards() }, set: limitRate, seen: (*History).waitedForATurn},
	{Trait: anonymous, percent: 50, on: named("rabbitmq"), seen: whenDrawn},
	{Trait: shardsSplit, percent: 60, on: orderedShards}, {Trait: shardsMerge, percent: 60, on: orderedShards},
	{Trait: shardsRoll, percent: 60, on: orderedShards},
	{Trait: unsupervised, percent: 12, seen: whenDrawn},

	{Trait: flood, percent: 12, needs: steady, seen: whenDrawn, set: func(s *Scenario, _ dice) {
		for _, script := range s.Scripts[:len(s.Scripts)/2] {
			script.Act, script.Times, script.SentAt = Fail, always, 0
		}
	}},
	{Trait: outage, percent: 35, set: partialOutage, seen: anyRun((*Run).metOutage)},
	{Trait: totalOutage, percent: 50, needs: outage, set: someScripts(1, func(s *Script) { s.InOutage = true }), seen: anyRun((*Run).metOutage)},
	outageOf(NotServed), outageOf(InDoubt), outageOf(Down), outageOf(Unavailable),
	{Trait: lostSpill, percent: 50, needs: spills},
	{Trait: earlyReplay, percent: 50, set: func(s *Scenario, d dice) {
		for range 1 + d.IntN(2) {
			s.Replays = append(s.Replays, time.Minute+d.upTo(time.Minute))
		}
	}, seen: anyRun(func(r *Run) bool { return r.Replay > 0 && r.Began < 3*longBackoff })},
	{Trait: dismissal, percent: 35, set: someScripts(3, func(s *Script) { s.Unwanted = dismissal })},
	{Trait: erasure, percent: 15, set: someScripts(3, func(s *Script) { s.Unwanted = erasure })},
}, disruptions)

// disruptions are the rows that one seed in three draws far less often, because the tightest deadlines
// apply only without them.
var disruptions = []row{
	{Trait: badMessages, percent: 85, set: misbehave(5, Fail, Fail, Postpone, Reject, Garble, Panic), seen: anyAct(Fail, Postpone, Reject, Garble, Panic)},
	{Trait: crash, percent: 45, set: misbehave(2, Crash), seen: anyAct(Crash)},
	{Trait: crashReport, percent: 50, needs: crash, seen: anyAct(Crash)},
	{Trait: hang, percent: 35, set: misbehave(2, Hang, Hang, Overrun), seen: anyAct(Hang)},
	{Trait: lostSandbox, percent: 20, set: misbehave(1, CrashSandbox), seen: anyAct(CrashSandbox)},
	{Trait: failedCalls, percent: 55},
	{Trait: kills, percent: 50},
	{Trait: badDeliveries, percent: 50},
	serviceDown(memstack.Ledger, 20), serviceDown(memstack.SQS, 12), serviceDown(memstack.S3, 12),
	{Trait: brokenDeploy, percent: 4, set: func(s *Scenario, d dice) {
		from := d.upTo(sendingTime)
		s.Faults.BrokenDeploy = Period{from, from + 2*longBackoff}
		s.Faults.Periods = append(s.Faults.Periods, s.Faults.BrokenDeploy)
		s.Retry = append(s.Retry, "max_outage: 10m") // for a small budget of receives
	}},
}

func ordered(s Source) bool { return s.Ordered }

func orderedShards(s Source) bool { return s.Ordered && s.hasShards() }

func named(name string) func(Source) bool { return func(s Source) bool { return s.Name == name } }

func retrySetting(text string) func(*Scenario, dice) {
	return func(s *Scenario, _ dice) { s.Retry = append(s.Retry, text) }
}

// someScripts changes one message in n.
func someScripts(n int, change func(*Script)) func(*Scenario, dice) {
	return func(s *Scenario, d dice) {
		for _, script := range s.Scripts {
			if d.oneIn(n) {
				change(script)
			}
		}
	}
}

// outageOf is the row of one kind of error. If a seed draws several, they follow each other.
func outageOf(kind Act) row {
	return row{Trait: Trait(kind), percent: 30, needs: outage, seen: anyAct(kind), set: func(s *Scenario, d dice) {
		s.Outage.Kinds = slices.Insert(s.Outage.Kinds, d.IntN(len(s.Outage.Kinds)+1), kind)
	}}
}

func downTrait(service string) Trait { return Trait(service + " down") }

func serviceDown(service string, percent int) row {
	return row{Trait: downTrait(service), percent: percent, set: func(s *Scenario, d dice) {
		from := pick(d, 0, d.upTo(5*time.Second), d.upTo(2*time.Minute))
		s.Faults.Outages = append(s.Faults.Outages, ServiceOutage{Period{from, from + d.upTo(90*time.Second)}, service, d.oneIn(3)})
	}}
}

func whenDrawn(*History) bool { return true }

func anyTrace(f func(*Trace) bool) func(*History) bool {
	return func(h *History) bool { return slices.ContainsFunc(h.Traces, f) }
}

func anyRun(f func(*Run) bool) func(*History) bool {
	return anyTrace(func(l *Trace) bool { return slices.ContainsFunc(l.Runs, f) })
}

func anyAct(acts ...Act) func(*History) bool {
	return anyRun(func(r *Run) bool { return slices.Contains(acts, r.Act) })
}

// requeued reports whether a message started over after its last attempt.
func (h *History) requeued() bool {
	return slices.ContainsFunc(h.Traces, func(l *Trace) bool {
		runs, _ := l.original()
		last := slices.IndexFunc(runs, func(r *Run) bool { return r.Act == Fail && r.Attempt == h.Attempts })
		return last >= 0 && slices.ContainsFunc(runs[last+1:], func(r *Run) bool { return r.Attempt == 1 })
	})
}
