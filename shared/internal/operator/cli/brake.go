package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// describeBrake says why a consumer is holding messages, and how the hold ends.
func describeBrake(stage *ops.Stage, b *ops.Brake) string {
	text := b.Headline() + " " + b.Explain(strconv.Itoa) + "\n"
	for _, o := range b.Outages {
		text += fmt.Sprintf("  Since %s, %s cause %s: %s\n", timestamp(o.Since), o.Explain(), oneLine(o.CauseID), oneLine(ops.Shorten(o.Cause, errorWidth)))
		text += "    " + o.Deadline(timestamp) + "\n"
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
