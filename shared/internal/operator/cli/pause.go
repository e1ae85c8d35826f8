package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/plan"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.pauseVerb(true, &cobra.Command{
		Use:   "pause CONSUMER",
		Short: "Stop a consumer from taking messages",
		Long: `Turns off the consumer's mappings: its source's, at every priority, and its retry
queue's. It returns once Lambda has done so, which can take a minute or two. Messages
wait and spend no attempts, but only for as long as their queue or topic keeps them.
Batches that are running finish, and letters are still archived.`,
		Example: `  siding pause orders --stage prod --note "payments are down"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.pauseVerb(false, &cobra.Command{
		Use:     "resume CONSUMER",
		Short:   "Let a paused consumer take messages again",
		Example: `  siding resume orders --stage prod`,
	})
}

func (a *app) pauseVerb(paused bool, verb *cobra.Command) *cobra.Command {
	note := verb.Flags().String("note", "", "`TEXT` to keep with your name and the time")
	verb.Args, verb.ValidArgsFunction = arguments(1, 1), a.completeConsumerFirst
	verb.RunE = func(verb *cobra.Command, args []string) error { return a.pause(verb.Context(), args[0], paused, *note) }
	return verb
}

func (a *app) pause(ctx context.Context, consumer string, paused bool, note string) error {
	if err := ops.CheckNote(note); err != nil {
		return usageError{err}
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	if _, err := stage.Consumer(consumer); err != nil {
		return err
	}
	a.notef("Waiting for Lambda to change the mappings of %s.", consumer)
	p, err := stage.SetPaused(ctx, consumer, paused, note)
	if err != nil {
		return err
	}
	return report(a, describePause(stage, consumer, p), struct {
		Consumer string `json:"consumer"`
		ops.Pause
	}{consumer, p})
}

func describePause(stage *ops.Stage, consumer string, p ops.Pause) string {
	if !p.Paused {
		return consumer + " is running.\n"
	}
	text := consumer + " is paused, and not by `siding pause`."
	deleted := "SQS deletes each message at that age."
	if a := p.Action; a != nil {
		if text = fmt.Sprintf("%s was paused at %s by %s", consumer, timestamp(a.At), oneLine(a.By)); a.Note != "" {
			text += ": " + oneLine(a.Note)
		}
		deleted = fmt.Sprintf("SQS starts deleting messages %s, at %s, or sooner for any that were already waiting.", fromNow(p.DeletesBy), timestamp(p.DeletesBy))
	}
	text += fmt.Sprintf("\n  Its retention is %s: %s\n", plan.FormatDuration(time.Duration(p.RetentionSeconds)*time.Second), deleted)
	if c, _ := stage.Consumer(consumer); c.OnBroker() {
		text += "  That is for its retry queue. Its source's own retention, which may be shorter, is set on the broker.\n"
	}
	return text
}

func fromNow(t time.Time) string {
	left := time.Until(t).Round(time.Minute)
	if left <= 0 {
		return "by now"
	}
	if left > 3*time.Hour {
		left = left.Truncate(time.Hour)
	}
	return "in " + plan.FormatDuration(left)
}
