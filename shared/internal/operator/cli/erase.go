package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

func (a *app) eraseCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "erase [ID...] --note TEXT",
		Short: "Remove letters for good",
		Long: `Deletes the selected letters and their stored copies, whatever their status. It asks
first, and cannot be undone. If it knows that a copy is left, it says how to remove
that and exits 1. You need the stage's erase policy.`,
		Example: `  siding erase --stage prod --contains ann@example.com --note "request 4711"`,
	}
	flags := a.addChangeFlags(verb)
	parked := verb.Flags().Bool("parked", false, "also delete matching parked messages, which then never run")
	verb.RunE = func(verb *cobra.Command, ids []string) error {
		if strings.TrimSpace(flags.note) == "" && !flags.dryRun {
			return usagef("say why with --note, which is kept as the record of the erasure")
		}
		return ops.ErasePolicy.NeededFor(a.erase(verb.Context(), ids, flags, *parked))
	}
	return verb
}

func (a *app) erase(ctx context.Context, ids []string, flags *changeFlags, withParked bool) error {
	stage, filter, err := a.openLetters(ctx, flags.parse, ids)
	if err != nil {
		return err
	}
	plan, err := stage.PlanErase(ctx, filter, withParked)
	if err != nil {
		return err
	}
	if a.viewOf(stage).MaskPreview(ctx, filter, &plan.Preview) != nil {
		// MaskPreview fails on a letter that is half erased or in Glacier. That must not stop the erase, so hide the
		// causes completely.
		for i := range plan.Causes {
			plan.Causes[i].Cause = redact.Mark
		}
	}
	if err := a.preview("erase", plan.Preview, nil, flags.dryRun); err != nil {
		return err
	}
	switch {
	case flags.dryRun && a.json:
		return errors.Join(writeJSONLines(a.stdout, plan.Preview), plan.Unreadable())
	case flags.dryRun:
		return plan.Unreadable()
	case flags.yes:
	case withParked && plan.Parked() > 0:
		err = a.ask("erase", fmt.Sprintf("%s and %d parked", letterCount(plan.Letters), plan.Parked()))
	case plan.Letters > 0:
		err = a.ask("erase", letterCount(plan.Letters))
	case plan.Parked() > 0:
		err = errors.Join(errors.New("nothing was done, and matching parked messages remain: add --parked to delete them"), plan.Unreadable())
	default:
		a.notef("Nothing was done. Add --yes to erase what may be left outside the letters, and to finish any earlier erase.")
		return plan.Unreadable()
	}
	if err != nil {
		return err
	}
	result, err := plan.Apply(ctx, flags.note)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		a.notef("%s", note)
	}
	text := fmt.Sprint("erased ", result.Erased)
	if withParked {
		text += fmt.Sprintf(", and %d parked", result.Parked)
	}
	return errors.Join(report(a, text+"\n", result), result.Err())
}
