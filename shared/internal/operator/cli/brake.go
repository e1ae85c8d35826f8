package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// describeBrake says why a consumer's brake is on, and what ends it.
func describeBrake(stage *ops.Stage, b *ops.Brake) string {
	text := fmt.Sprintf("%s has its brake on. About %d waiting; held messages spend no attempts and are not letters.\n", b.Consumer, b.Waiting)
	for _, o := range b.Outages {
		text += fmt.Sprintf("  Since %s, and until %s at most, %s cause %s: %s\n",
			timestamp(o.Since), timestamp(o.Until), o.Explain(), oneLine(o.CauseID), oneLine(shorten(o.Cause, errorWidth)))
	}
	if slices.ContainsFunc(b.Outages, func(o ops.Outage) bool { return o.Cause == redact.Mark }) {
		text += fmt.Sprintf("  `siding status --reveal --stage %s` shows the cause.\n", stage.Name)
	}
	return text + fmt.Sprintf("  A success releases it. If the messages themselves are bad, run `siding resume %s --stage %s`.\n", b.Consumer, stage.Name)
}

// noteBrakes warns of failing messages that a search cannot find because they are held.
func (a *app) noteBrakes(ctx context.Context, stage *ops.Stage, consumer string) {
	brakes, err := a.viewOf(stage).Brakes(ctx, consumer)
	for _, b := range brakes {
		for line := range strings.Lines(describeBrake(stage, b)) {
			a.notef("%s", strings.TrimSuffix(line, "\n"))
		}
	}
	if err != nil {
		a.notef("A brake may be on: %s", oneLine(err.Error()))
	}
}
