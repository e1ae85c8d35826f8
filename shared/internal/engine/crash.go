package engine

import (
	"slices"

	"github.com/siding-dlq/siding/shared/internal/crashreport"
	"github.com/siding-dlq/siding/shared/internal/ledger"
	"github.com/siding-dlq/siding/shared/internal/metrics"
	"github.com/siding-dlq/siding/shared/internal/redact"
	"github.com/siding-dlq/siding/shared/internal/retry"
	"github.com/siding-dlq/siding/shared/letter"
	"github.com/siding-dlq/siding/shared/settings"
)

// maxRestarts is how many workers may end in one invocation. The next one runs no
// handler: it settles what is done and hands back the rest.
const maxRestarts = 32

// traceWorkerCrash deals with the messages that were running when the last worker
// died. One that ran alone spends an attempt. Any others have to run again, and
// do so alone unless the crash report points at a neighbour.
func (inv *invocation) traceWorkerCrash() {
	status, report := inv.journal.LastCrash()
	if status == "" {
		return
	}
	crash := crashreport.Parse(status, report)
	died := slices.DeleteFunc(slices.Clone(inv.deliveries), func(d *Delivery) bool { return !d.diedJustNow })
	inv.logCrash(crash, died)

	// The label is only a hint: a goroutine can outlive the run that started it.
	labelled := slices.IndexFunc(died, func(d *Delivery) bool { return hasLabel(crash.Stack, d.Index) })
	for i, d := range died {
		if d.progress.has(alone) {
			inv.chargeCrash(d, crash)
		}
		d.likelyCulprit = i == labelled
		d.likelyInnocent = labelled >= 0 && i != labelled && !d.progress.has(diedTwice)
	}
}

func (inv *invocation) chargeCrash(d *Delivery, crash crashreport.Crash) {
	result := failed(letter.OutcomeCrashed, crash.Text, crash.Kind, crash.Stack)
	if crash.Place != "" {
		result.Failure = result.WithCause("in " + crash.Place + ": " + result.ToCause())
	}
	result.Attempt, result.StartedAt, result.RequestID = d.History.NextAttempt(), inv.Now().UTC(), inv.requestID
	// A single death may be bad luck, and one in a used worker may be the work of a
	// goroutine that an earlier message left behind.
	result.Uncertain = !d.History.HasCrashed() && (d.progress.has(afterOthers) || !d.progress.has(diedTwice))
	inv.record(d, result, inv.Now())
}

// logCrash logs and counts a crash at once, since this worker may die too. It leaves
// out the crash's text, as a panic's value can quote a body.
func (inv *invocation) logCrash(crash crashreport.Crash, died []*Delivery) {
	ids := make([]string, len(died))
	for i, d := range died {
		ids[i] = d.Message.ID
	}
	inv.Log.Error("worker crashed", "request_id", inv.requestID, "status", crash.Status, "kind", crash.Kind, "running", ids, "stack", redact.Secrets(crash.Stack))
	var count metrics.Set
	count.Add(settings.MetricCrashed, 1)
	inv.publish(&count)
}

// chargeLostSandbox records a crash for a run that the ledger shows as started and never ended.
func (inv *invocation) chargeLostSandbox(d *Delivery, start ledger.Start) {
	const text = "the process ended while the handler ran on this message alone (an exit, a fatal error or lack of memory)"
	result := failed(letter.OutcomeCrashed, text, retry.SandboxLost, "")
	result.Attempt, result.StartedAt, result.RequestID = d.History.NextAttempt(), start.At, start.RequestID
	inv.record(d, result, start.At)
}
