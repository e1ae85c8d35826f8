package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) discardCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "discard [ID...] --note TEXT",
		Short: "Mark open letters as needing no replay",
		Long: `Marks open letters as needing no replay. They stay in the archive, and restore opens
them again. It asks first, unless you give ids. With strict_order, it also releases the
messages that wait behind the letter.`,
		Example: `  siding discard 3f2a9c1e --stage prod --note "refunded by hand"
  siding discard --stage prod --contains load-test --note "test traffic"`,
	}
	flags := a.addChangeFlags(verb)
	tookEffect := verb.Flags().Bool("took-effect", false, "for letters with the reason unknown, record for good that the run took effect, so a resend is skipped")
	plan := func(stage *ops.Stage, ctx context.Context, f ops.Filter) (*ops.StatusPlan, ops.Damage, error) {
		p, damage, err := stage.PlanDiscard(ctx, f)
		switch {
		case err != nil:
		case *tookEffect:
			err = p.RecordEffect()
			p.Notes = append(p.Notes, "Their keys are marked as done, so a resend is skipped as a duplicate.")
		case p.Unknown > 0:
			p.Notes = append(p.Notes, "Without --took-effect, an unknown outcome stays unknown, and a resend becomes another letter.")
		}
		return p, damage, err
	}
	verb.RunE = func(verb *cobra.Command, ids []string) error {
		if strings.TrimSpace(flags.note) == "" && !flags.dryRun {
			return usagef("say why with --note, for whoever finds these letters next")
		}
		return a.changeStatus(verb.Context(), ids, flags, statusChange{"discard", "discarded", plan})
	}
	return verb
}

func (a *app) restoreCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "restore [ID...]",
		Short: "Make discarded letters open again",
		Long: `Makes discarded letters open again. It asks first, unless you give ids.

If a replay will never finish, as after a purge of the retry queue, add --status
replaying. Those letters are skipped while their consumer has messages to retry,
because they may still be running.`,
		Example: `  siding restore 3f2a9c1e --stage prod`,
	}
	flags := a.addChangeFlags(verb)
	force := verb.Flags().Bool("force", false, "with --status replaying, reopen letters that may still be running")
	verb.RunE = func(verb *cobra.Command, ids []string) error {
		plan := (*ops.Stage).PlanRestore
		if *force {
			plan = (*ops.Stage).PlanForcedRestore
		}
		return a.changeStatus(verb.Context(), ids, flags, statusChange{"restore", "restored", plan})
	}
	return verb
}

type statusChange struct {
	verb, done string
	plan       func(*ops.Stage, context.Context, ops.Filter) (*ops.StatusPlan, ops.Damage, error)
}

func (a *app) changeStatus(ctx context.Context, ids []string, flags *changeFlags, change statusChange) error {
	stage, filter, err := a.openLetters(ctx, flags.parse, ids)
	if err != nil {
		return err
	}
	plan, damage, err := change.plan(stage, ctx, filter)
	if err == nil {
		err = a.viewOf(stage).MaskPreview(ctx, filter, &plan.Preview)
	}
	if err == nil {
		flags.yes = flags.yes || len(ids) > 0
		err = a.review(change.verb, plan.Preview, damage, flags)
	}
	switch {
	case err != nil:
	case !flags.dryRun:
		err = a.applyChange(ctx, plan, flags.note, change.done)
	case a.json:
		err = writeJSONLines(a.stdout, plan.Preview)
	}
	return errors.Join(err, damage.Err())
}

// applyChange applies the plan and prints the counts, even after an error or a signal.
func (a *app) applyChange(ctx context.Context, plan *ops.StatusPlan, note, done string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	plan.Progress = a.changeProgress(done, plan.Letters)
	changes, err := plan.Apply(ctx, note)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w, so run this again for the rest: %w", errInterrupted, err)
	}
	return errors.Join(err, a.reportChanges(done, changes))
}

// changeProgress returns a callback that prints at most one line a second. A run shorter than that prints nothing.
func (a *app) changeProgress(done string, letters int) func(ops.Changes) {
	printed := time.Now()
	return func(so ops.Changes) {
		if time.Since(printed) >= time.Second {
			printed = time.Now()
			a.notef("%s %d of %d", done, so.Changed, letters)
		}
	}
}

func (a *app) reportChanges(done string, changes ops.Changes) error {
	text := fmt.Sprintf("%s %d", done, changes.Changed)
	if changes.Released > 0 {
		text += fmt.Sprintf(", keys released %d", changes.Released)
	}
	err := report(a, text+"\n", changes)
	if err == nil && changes.Skipped > 0 {
		err = fmt.Errorf("%s not %s, as someone else got there first: run this again to see", letterCount(changes.Skipped), done)
	}
	return err
}
