package engine

import (
	"slices"
	"time"

	"github.com/siding-dlq/siding/shared/internal/crashreport"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// blame is what a crash report says about a message that was running when the worker died.
type blame uint8

const (
	unsure    blame = iota + 1 // it runs again, alone
	culprit                    // the report points at it; it runs again alone, after the others
	bystander                  // the report points at another message; it runs again as usual
)

// traceWorkerCrash deals with the messages that were running when the last worker died. If a message ran
// alone, or the messages shared a batch handler's call, the crash is recorded as that run's result.
// Otherwise the messages have to run again.
func (inv *invocation) traceWorkerCrash() {
	died := slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *delivery) bool { return d.state.phase != running })
	status, report := inv.journal.LastCrash()
	crash := crashreport.Parse(status, report)
	if status != "" {
		inv.logCrash(crash, died)
	}
	result := failed(letter.OutcomeCrashed, crash.Text, crash.Kind, crash.Stack)
	if crash.Place != "" {
		result.Failure = result.WithCause("in " + crash.Place + ": " + result.ToCause())
	}
	if inv.BatchHandler != nil && len(died) > 1 {
		inv.endCall(died, result, nil, inv.Now())
		return
	}
	// The label is only a hint: a goroutine can outlive the run that started it.
	labelled := slices.IndexFunc(died, func(d *delivery) bool { return hasLabel(crash.Stack, d.Index) })
	for i, d := range died {
		verdict := unsure
		switch {
		case i == labelled:
			verdict = culprit
		case labelled >= 0 && d.state.Deaths == 0:
			verdict = bystander
		}
		if status == "" { // the worker did not crash; it exited because a handler hung
			inv.move(d, workerDied{blame: verdict})
			continue
		}
		inv.move(d, workerDied{verdict, inv.crashOf(result.Failure, died, i, labelled)})
		if d.state.Alone {
			// A single crash may be bad luck. And if the worker had run other messages before, the cause may be a goroutine that
			// one of those messages left behind.
			result.Uncertain = !d.history().HasCrashed() && (d.state.Used || d.state.Deaths < 2)
			inv.endWithCrash(d, result, inv.Now(), inv.requestID)
		}
	}
}

// crashOf describes a crash for died[i]. labelled is the culprit's index, or -1.
func (inv *invocation) crashOf(f letter.Failure, died []*delivery, i, labelled int) *retry.Crash {
	if i == max(labelled, 0) {
		return &retry.Crash{RequestID: inv.requestID, Failure: f, IsMain: true}
	}
	if labelled < 0 { // any of the messages may be at fault
		f.Stack = ""
		return &retry.Crash{RequestID: inv.requestID, Failure: f}
	}
	// The crash's text is left out, as it may quote the other message.
	cause := "interrupted by another message's crash, which has the cause id " + letter.CauseID(f.ToCause())
	return &retry.Crash{RequestID: inv.requestID, Failure: letter.NewFailure(cause+": see message "+died[labelled].Message.ID, "interrupted", "").WithCause(cause)}
}

// traceLostSandbox records a crash if the ledger shows that a run of d started and never ended.
func (inv *invocation) traceLostSandbox(d *delivery) {
	if start := d.Suspect.Unfinished; start != nil && d.state == (state{}) {
		const text = "the process ended while the handler ran on this message alone (an exit, a fatal error or lack of memory)"
		inv.endWithCrash(d, failed(letter.OutcomeCrashed, text, retry.SandboxLost, ""), start.At, start.RequestID)
	}
}

func (inv *invocation) endWithCrash(d *delivery, result retry.Result, at time.Time, requestID string) {
	result.Attempt, result.StartedAt, result.EndedAt, result.RequestID = d.history().NextAttempt(), at.UTC(), at, requestID
	inv.noteOpenKeyIn(&result, d)
	inv.move(d, ended{&result})
	inv.logRun(d, result)
}

// logCrash logs and counts a crash at once, since this worker may die too. It leaves
// out the crash's text, as a panic's value can quote a body.
func (inv *invocation) logCrash(crash crashreport.Crash, died []*delivery) {
	ids := make([]string, len(died))
	for i, d := range died {
		ids[i] = d.Message.ID
	}
	inv.Log.Error("worker crashed", "request_id", inv.requestID, "status", crash.Status, "kind", crash.Kind, "running", ids, "stack", redact.Secrets(crash.Stack))
	var count metrics.Set
	count.Add(settings.MetricCrashed, 1)
	inv.publish(&count)
}
