package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// describeBrake says why a consumer is holding messages, and how the hold ends.
func describeBrake(stage *ops.Stage, b *ops.Brake) string {
	text := fmt.Sprintf("%s is holding messages. About %d waiting; held messages spend no attempts and are not letters.\n", b.Consumer, b.Waiting)
	if b.Waiting == 0 { // a cause is shown until its last held message is overdue, which can be after its recovery
		text = fmt.Sprintf("%s was holding messages a moment ago, but SQS shows none waiting. If the cause has ended, this clears by itself.\n", b.Consumer)
	}
	for _, o := range b.Outages {
		text += fmt.Sprintf("  Since %s, %s cause %s: %s\n", timestamp(o.Since), o.Explain(), oneLine(o.CauseID), oneLine(shorten(o.Cause, errorWidth)))
		if o.Until.After(time.Now()) {
			text += fmt.Sprintf("    They start to become letters at %s.\n", timestamp(o.Until))
		} else {
			text += fmt.Sprintf("    They started to become letters at %s. Letters need a replay.\n", timestamp(o.Until))
		}
	}
	if b.BlocksOthers() {
		text += "  Other messages wait behind them. For an error that is the message's own fault, have the handler return consumer.RetryAfter.\n"
	}
	if slices.ContainsFunc(b.Outages, func(o ops.Outage) bool { return o.Cause == redact.Mark }) {
		text += fmt.Sprintf("  `siding status --reveal --stage %s` shows the cause.\n", stage.Name)
	}
	if b.OncePaused() {
		text += "  consumer.Once tries one message at a time, and ends its pause when one succeeds. No command ends it sooner.\n"
	}
	if !b.CanEnd() {
		return text
	}
	return text + fmt.Sprintf("  They run by themselves once the cause is fixed. If the messages themselves are bad, stop holding them with `siding resume %s --stage %s`.\n", b.Consumer, stage.Name)
}

// noteBrakes warns about held messages. They are failing but are not letters, so a search cannot find them.
func (a *app) noteBrakes(ctx context.Context, stage *ops.Stage, consumer string) {
	brakes, err := a.viewOf(stage).Brakes(ctx, consumer)
	for _, b := range brakes {
		for line := range strings.Lines(describeBrake(stage, b)) {
			a.notef("%s", strings.TrimSuffix(line, "\n"))
		}
	}
	if err != nil {
		a.notef("Messages may be held: %s", oneLine(err.Error()))
	}
}
