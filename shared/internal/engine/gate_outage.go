package engine

import (
	"context"
	"time"

	"github.com/siding-dlq/siding/shared/internal/brake"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// outageGate makes a held message wait again, without a run, if its cause is still failing.
func outageGate(inv *invocation, g group, alone bool) admission {
	d := g[0]
	h := d.history()
	if inv.Brake == nil || h.Held == "" {
		return admission{}
	}
	ctx, cancel := inv.brakeContext()
	defer cancel()
	m := brakeMessageOf(g, h.Last(), h.Held)
	if !alone {
		m.Call = inv.calls
	}
	outage, answer := inv.Brake.Admit(ctx, m, *h)
	if answer != brake.Wait {
		return admission{later: answer == brake.AskAgain}
	}
	return admission{judged: inv.judgeInOutage(d, m, retry.NotRun, outage), covers: 1}
}

// needsBrake reports whether d's result is a failure that can be judged only together with the round's other results.
func (inv *invocation) needsBrake(d *delivery) bool {
	return inv.Brake != nil && d.state.phase == ran && d.result().Kind != ""
}

// judgeFailures tells the brake about the latest success and about each group whose first delivery has failed. It then judges
// those failures. It is called only after all the round's runs have ended, because failures tend to finish before successes.
func (inv *invocation) judgeFailures(groups []group) {
	if inv.Brake == nil {
		return
	}
	var failing []*delivery
	var failures []brake.Message
	for _, g := range groups {
		if d := g[0]; inv.needsBrake(d) {
			m := brakeMessageOf(g, d.result().Run, d.result().Kind)
			m.FailedAt, m.IsFirst = d.result().EndedAt, d.history().IsUntried() && d.Replay == 0 && !d.result().IsRepeat
			m.IsLast = d.history().NextAttempt() >= inv.Settings.Handling.Retry.Attempts
			if h := d.history(); h.Held != "" {
				m.HeldFor = h.Last().ToCause()
			}
			failing, failures = append(failing, d), append(failures, m)
		}
	}
	ctx, cancel := inv.brakeContext()
	defer cancel()
	for i, outage := range inv.Brake.Observe(ctx, inv.lastSuccess.Load(), failures) {
		inv.move(failing[i], inv.judgeInOutage(failing[i], failures[i], failing[i].result(), outage))
	}
	if err := inv.Brake.Save(ctx); err != nil {
		inv.Log.Warn("the brake's row could not be read or written", "request_id", inv.requestID, "error", err)
	}
}

// reportSuccesses tells the brake of the successes since the last round's failures were judged.
func (inv *invocation) reportSuccesses() { inv.judgeFailures(nil) }

// judgeInOutage judges a delivery, and tells the brake its fate.
func (inv *invocation) judgeInOutage(d *delivery, m brake.Message, result retry.Result, outage retry.Outage) judged {
	verdict := inv.judge(d, result, outage)
	if inv.Brake.Note(m, verdict.fate) && m.Kind != retry.Declared {
		inv.metrics.Max(settings.MetricBrakeSeconds, int(inv.Now().Sub(m.FirstFailed).Seconds()))
	}
	return verdict
}

// brakeMessageOf describes the first delivery of a group, given its latest run.
func brakeMessageOf(g group, run letter.Run, kind retry.Kind) brake.Message {
	d := g[0]
	m := brake.Message{ID: d.Message.ID, Cause: run.ToCause(), Kind: kind, FirstFailed: run.StartedAt, IsFollowed: len(g) > 1}
	if runs := d.history().Runs; len(runs) > 0 {
		m.FirstFailed = runs[0].StartedAt
	}
	if d.OrderingKey != "" {
		m.Key = d.Message.Key
	}
	return m
}

// brakeContext limits the brake's calls, so that a slow ledger leaves time for the runs and hand-offs.
func (inv *invocation) brakeContext() (context.Context, context.CancelFunc) {
	ctx := &runContext{parent: inv.handOffCtx, deadline: time.Now().Add(inv.Settings.Handling.Reserve / graceShare / 2)}
	return ctx, ctx.end
}
