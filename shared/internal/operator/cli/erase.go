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
		Long: `Removes the selected letters, whatever their status: every copy, old object versions,
spills, summaries and ledger rows. It cannot be undone, and asks first. It records your
name, note, the time and the count, and says what it could not reach. If it is cut
short, run it again. It needs the stage's erase policy.`,
		Example: `  siding erase --stage prod --contains ann@example.com --dry-run
  siding erase --stage prod --contains ann@example.com --note "request 4711"`,
	}
	flags := a.addChangeFlags(verb)
	verb.RunE = func(verb *cobra.Command, ids []string) error {
		if strings.TrimSpace(flags.note) == "" && !flags.dryRun {
			return usagef("say why with --note, which is kept as the record of the erasure")
		}
		return ops.ErasePolicy.NeededFor(a.erase(verb.Context(), ids, flags))
	}
	return verb
}

func (a *app) erase(ctx context.Context, ids []string, flags *changeFlags) error {
	stage, filter, err := a.openLetters(ctx, flags.parse, ids)
	if err != nil {
		return err
	}
	plan, err := stage.PlanErase(ctx, filter)
	if err != nil {
		return err
	}
	if a.viewOf(stage).MaskPreview(ctx, filter, &plan.Preview) != nil {
		// Its search fails on a letter that is half erased or in Glacier, which must not stop the erase.
		for i := range plan.Causes {
			plan.Causes[i].Cause = redact.Mark
		}
	}
	switch err := a.review("erase", plan.Preview, nil, flags); {
	case err != nil:
		return err
	case flags.dryRun && a.json:
		return errors.Join(writeJSONLines(a.stdout, plan.Preview), plan.Unreadable())
	case flags.dryRun:
		return plan.Unreadable()
	case plan.Letters == 0 && !flags.yes: // so nobody was asked
		a.notef("Nothing was done. Add --yes to erase what may be left outside the letters, and to finish any earlier erase.")
		return plan.Unreadable()
	}
	result, err := plan.Apply(ctx, flags.note)
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		a.notef("%s", note)
	}
	if err := report(a, fmt.Sprintf("erased %d\n", result.Erased), result); err != nil || len(result.Unreached) == 0 {
		return err
	}
	return fmt.Errorf("these objects were not reached, and may still hold the letters:\n%s", strings.Join(result.Unreached, "\n"))
}
