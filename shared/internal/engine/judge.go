package engine

import (
	"time"

	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/internal/sqsio"
	"github.com/siding-dlq/siding/shared/letter"
)

// succeeded is the verdict on every successful run. It needs no facts and leaves the history unchanged.
var succeeded = judged{fate: retry.Fate{Action: retry.Acknowledge}}

// judge gathers the facts about a delivery, and asks retry.Policy.Judge for its history and fate.
func (inv *invocation) judge(d *delivery, result retry.Result, outage retry.Outage) judged {
	if result.Outcome == letter.OutcomeHandled {
		return succeeded
	}
	return inv.judgeBy(d, result, inv.factsForJudge(d, outage))
}

func (inv *invocation) judgeBy(d *delivery, result retry.Result, facts retry.Facts) judged {
	history, fate := inv.Settings.Handling.Retry.Judge(*d.history(), result, facts)
	if fate.Action == retry.Skip {
		return judged{fate: fate}
	}
	return judged{&history, fate}
}

func (inv *invocation) factsForJudge(d *delivery, outage retry.Outage) retry.Facts {
	facts := inv.factsOf(d.Input)
	facts.Born, facts.Due, facts.ExpiresAt = retry.Later(d.Born, d.timing.due), d.timing.due, d.timing.expires
	facts.Random, facts.Outage, facts.InBatches = inv.jitter, outage, inv.BatchHandler != nil
	if !facts.InBatches {
		facts.Random = inv.Rand()
	}
	facts.OthersSucceed = d.result().IsShared() && inv.othersSucceed(d)
	facts.NeedsLetter = d.key != nil && d.key.NeedsLetter(d.envelope())
	if inv.isHung(d) {
		facts.HungUntil = inv.exitBy
	}
	return facts
}

// factsOf returns the facts that give the current time and how long the message can be kept.
func (inv *invocation) factsOf(in *Input) retry.Facts {
	facts := retry.Facts{Now: inv.Now(), KeptUntil: in.KeptUntil}
	if inv.Settings.Queues.Timer.URL != "" && in.OrderingKey == "" {
		facts.TimerAfter = sqsio.MaxDelay
	}
	return facts
}

// result returns the result of a delivery whose run has ended.
func (d *delivery) result() retry.Result {
	if d.state.Result == nil {
		return retry.Result{Run: letter.Run{Outcome: letter.OutcomeHandled}}
	}
	return *d.state.Result
}

func (inv *invocation) handBackAll(deliveries []*delivery, until time.Time) {
	for _, d := range deliveries {
		inv.handBack(d, until)
	}
}

// handBack returns a delivery to its source without running it. It does nothing if the delivery already has a fate.
func (inv *invocation) handBack(d *delivery, until time.Time) {
	verdict := judged{fate: retry.Fate{Action: retry.HandBack, Until: until}}
	switch d.state.phase {
	case ran: // a crash from an earlier delivery is still charged
		verdict.history = inv.judge(d, d.result(), retry.Outage{}).history
		fallthrough
	case ready:
		inv.move(d, verdict)
		inv.move(d, stored{true})
	}
}
