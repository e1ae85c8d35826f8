package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/replay"
)

type replayOptions struct {
	*changeFlags
	replay.Options
	edited       bool
	bodyFile     string
	notJSON      bool
	rerunUnknown bool
}

func (a *app) replayCommand() *cobra.Command {
	var o replayOptions
	verb := &cobra.Command{
		Use:   "replay [ID...]",
		Short: "Send open letters back to their consumers, and check that they succeed",
		Long: `Sends open letters back to their consumers, after asking you. It tries a few first, and
sends the rest if those succeed. If a letter fails again, it stops and exits 1. It is
safe to interrupt and to run again.`,
		Example: `  siding replay --stage prod --cause 5f0c1b7e22 --wait
  siding replay 3f2a9c1e --stage prod --body fixed.json`,
		RunE: func(verb *cobra.Command, ids []string) error {
			o.edited = verb.Flags().Changed("body")
			return a.replay(verb.Context(), ids, o)
		},
	}
	o.changeFlags = a.addChangeFlags(verb)
	flags := verb.Flags()
	flags.BoolVar(&o.Wait, "wait", false, "wait for the outcome of every letter, not only the first few")
	flags.Float64Var(&o.Rate, "rate", replay.DefaultRate, "send at most `N` letters a second")
	flags.DurationVar(&o.Timeout, "timeout", replay.DefaultTimeout, "stop when no outcome has come for this `DURATION`")
	flags.DurationVar(&o.Watch, "watch", 0, "for an adopted DLQ, watch this `DURATION` for a letter to come back (default: from the queue's redrive policy)")
	flags.IntVar(&o.Tolerate, "tolerate", 0, "go on until more than `N` letters have failed again")
	flags.BoolVar(&o.rerunUnknown, "rerun-unknown", false, "also run letters with the reason unknown, once you have checked that they had no effect")
	flags.StringVar(&o.bodyFile, "body", "", "send a copy of one letter, with `FILE` (- for stdin) as its body")
	flags.BoolVar(&o.notJSON, "not-json", false, "with --yes, let --body replace JSON with something else")
	return verb
}

func (o replayOptions) check(ids []string) error {
	switch {
	case !(o.Rate > 0):
		return usagef("--rate must be above 0")
	case o.Timeout <= 0:
		return usagef("--timeout must be above 0")
	case o.Watch < 0:
		return usagef("--watch cannot be negative")
	case o.Tolerate < 0:
		return usagef("--tolerate cannot be negative")
	case o.edited && len(ids) != 1:
		return usagef("--body goes with one letter: give its id")
	default:
		return nil
	}
}

func (a *app) replay(ctx context.Context, ids []string, o replayOptions) error {
	filter, err := o.parse(ids)
	if err = errors.Join(err, o.check(ids)); err != nil {
		return err
	}
	var body []byte
	if o.edited {
		if body, err = a.readInput(o.bodyFile, ops.MaxEditedBytes, "Lambda's"); err != nil {
			return err
		}
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	a.noteUnarchived(stage, filter.Consumer)
	plan, damage, err := stage.PlanReplay(ctx, filter)
	if err == nil && o.edited {
		err = o.edit(ctx, stage, plan, string(body))
	}
	if err == nil {
		err = a.viewOf(stage).MaskPreview(ctx, filter, &plan.Preview)
	}
	if err == nil {
		if plan.Unknown > 0 && !o.rerunUnknown {
			plan.Notes = append(plan.Notes, settleSteps("ID...", a.target.Stage)...)
		}
		err = a.review("replay", plan.Preview, damage, o.changeFlags)
	}
	if err == nil && plan.Unknown > 0 && !o.dryRun {
		err = a.confirmUnknown(plan, o)
	}
	switch {
	case err != nil:
	case !o.dryRun:
		err = a.runReplay(ctx, plan, o)
	case a.json:
		err = writeJSONLines(a.stdout, struct {
			replay.Progress
			ops.Preview
		}{replay.Progress{Phase: "preview", Selected: plan.Letters, Unsent: plan.Letters}, plan.Preview})
	}
	return errors.Join(err, damage.Err())
}

// settleSteps returns the two commands that an operator chooses between for a letter whose outcome is unknown.
func settleSteps(ids, stage string) []string {
	return []string{
		fmt.Sprintf("If it took effect: siding discard %s --stage %s --took-effect --note TEXT", ids, stage),
		fmt.Sprintf("If it did not: siding replay %s --stage %s --rerun-unknown", ids, stage),
	}
}

// confirmUnknown gets consent to rerun letters whose outcome is unknown, from --rerun-unknown or from a separate prompt.
// The --yes flag is not enough, because people type it from habit and put it in scripts.
func (a *app) confirmUnknown(plan *ops.ReplayPlan, o replayOptions) error {
	switch {
	case o.rerunUnknown:
	case o.yes:
		return usagef("nothing was sent, as --yes does not cover unknown letters: check them and add --rerun-unknown, or leave them out with --reason or --cause")
	default:
		if err := a.ask("run again", letterCount(plan.Unknown)+" that you have checked had no effect"); err != nil {
			return err
		}
	}
	plan.ConfirmUnknown()
	return nil
}

// edit gives the plan a new body, and adds any warning about that body to the preview. With --yes, nobody would read the
// warning in time, so it becomes an error.
func (o replayOptions) edit(ctx context.Context, stage *ops.Stage, plan *ops.ReplayPlan, body string) error {
	if err := errors.Join(stage.CheckEdit(body), plan.Edit(body)); err != nil {
		return err
	}
	warning, err := plan.EditWarning(ctx, body)
	if warning == "" {
		return err
	}
	if o.yes && !o.notJSON && !o.dryRun {
		return usagef("%s Nothing was sent: correct it, or add --not-json", warning)
	}
	plan.Notes = append(plan.Notes, warning)
	return err
}

func (a *app) runReplay(ctx context.Context, plan *ops.ReplayPlan, o replayOptions) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	o.Note, o.Progress = o.note, a.replayProgress()
	final, err := plan.Run(ctx, o.Options)
	for _, f := range final.Failures {
		a.notef("Failed again: %d of %s, such as %s: %s", f.Count, f.Consumer, oneLine(f.Example), oneLine(f.Cause))
	}
	for _, f := range final.OthersFailures {
		a.notef("Sent by another run, and failed again: %d of %s, such as %s: %s", f.Count, f.Consumer, oneLine(f.Example), oneLine(f.Cause))
	}
	switch {
	case final.NewLetter != "":
		err = fmt.Errorf("%w\nThe edited copy is now a letter in the original's place. Once it is archived, see `siding show %s %s`", err, final.NewLetter, a.target.Flag())
	case errors.Is(err, replay.ErrFailedAgain):
		err = fmt.Errorf("%w\nFix the cause, or set those letters aside with `siding discard`, and run this again", err)
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("%w: run this again to send any that are left", errInterrupted)
	case errors.Is(err, replay.ErrHeld):
		err = fmt.Errorf("%w\nOnce `siding status` shows nothing held, run this again to send the rest", err)
	case errors.Is(err, replay.ErrNoAnswer):
		err = fmt.Errorf("%w\nLook at `siding status` and the function's logs, then run this again", err)
	}
	if warning := final.Warning(); warning != "" {
		a.notef("%s", warning)
	}
	if final.NotBack > 0 && a.target.Archive != "" {
		a.notef("Siding cannot see whether a letter was handled. Its status is sent, and a later scan opens it again if it has come back.")
	} else if final.NotBack > 0 {
		a.notef("Siding cannot see whether a letter of an adopted DLQ was handled. Its status is sent, and it is open again if it comes back.")
	}
	if final.Pending > 0 {
		a.notef("`siding ls --status replaying --stage %s` lists those still pending.", a.target.Stage)
	}
	return errors.Join(err, report(a, describeProgress(final)+"\n", final))
}

// replayProgress returns a callback that prints a line whenever a phase or a wait begins, and otherwise at most once a
// second.
func (a *app) replayProgress() func(replay.Progress) {
	var last replay.Progress
	var printed time.Time
	return func(p replay.Progress) {
		if p.Phase == last.Phase && (p.WaitingFor == "" || last.WaitingFor != "") && time.Since(printed) < time.Second {
			return
		}
		if last, printed = p, time.Now(); p.WaitingFor != "" {
			a.notef("%s: %s; waiting for %s", p.Phase, describeProgress(p), p.WaitingFor)
		} else {
			a.notef("%s: %s", p.Phase, describeProgress(p))
		}
	}
}

func describeProgress(p replay.Progress) string {
	text := fmt.Sprintf("sent %d, succeeded %d, failed again %d, pending %d", p.Sent, p.Succeeded, p.FailedAgain, p.Pending)
	if p.NotBack > 0 && p.Succeeded+p.Pending == 0 {
		text = fmt.Sprintf("sent %d, failed again %d", p.Sent, p.FailedAgain)
	}
	if p.NotBack > 0 {
		text += fmt.Sprintf(", not come back %d", p.NotBack)
	}
	if p.Unconfirmed > 0 {
		text += fmt.Sprintf(", perhaps sent %d", p.Unconfirmed)
	}
	if taken := p.Skipped - p.Erased - p.Gone; taken > 0 {
		text += fmt.Sprintf(", taken by others %d", taken)
	}
	if p.Erased > 0 {
		text += fmt.Sprintf(", erased meanwhile %d", p.Erased)
	}
	if p.Gone > 0 {
		text += fmt.Sprintf(", no longer in the DLQ %d", p.Gone)
	}
	if p.ErasedAfterSend > 0 {
		text += fmt.Sprintf(", erased once sent %d", p.ErasedAfterSend)
	}
	if p.Unsent > 0 {
		text += fmt.Sprintf(", not sent %d", p.Unsent)
	}
	return text
}
