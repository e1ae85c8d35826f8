package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/demo"
	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/operator/scaffold"
	"github.com/siding-dlq/siding/shared/plan"
)

const demoHint = `
To browse these letters, add --console. To start a project of your own, run "siding init".
To make more trouble, run "siding local" in a clone of Siding. Then, in another terminal:

  echo '{"id":"a1","do":"panic"}' | siding send drill
  siding ls
  siding show ID

In a clone, "go run ./scripts/siding" stands for "siding".`

func (a *app) demoCommand() *cobra.Command {
	var withConsole bool
	verb := &cobra.Command{
		Use:   "demo",
		Short: "Try Siding on this machine, with healthy and bad messages",
		Long: `Sends healthy and bad messages through a stack on this machine. It exits 1 unless
each one was either handled or archived. It needs only Go.`,
		Example: `  siding demo --console`,
		Args:    arguments(0, 0),
		RunE: func(verb *cobra.Command, _ []string) error {
			if a.target.Stage != ops.LocalStage {
				return usagef("the demo runs only stage %s", ops.LocalStage)
			}
			if err := refuseFlags(verb, "endpoint"); err != nil {
				return err
			}
			if withConsole && a.json {
				return usagef("--console and --json do not go together")
			}
			return a.demo(verb.Context(), withConsole)
		},
	}
	verb.Flags().BoolVar(&withConsole, "console", false, "then keep the stack running, and open the console on its letters")
	return verb
}

func (a *app) demo(ctx context.Context, withConsole bool) error {
	// Build from the source embedded in this binary, because a user's project has no drill function.
	root, err := scaffold.Unpacked()
	if err != nil {
		return err
	}
	p, err := plan.Load(stageFile(root, ops.LocalStage))
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("a project's copy of Siding has no demo: run `siding demo` with the installed CLI")
	}
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	err = demo.Run(ctx, p, root, &terminal{out: a.stderr}, func(tally demo.Tally, target ops.Target) error {
		if err := a.reportTally(tally); err != nil {
			return err
		}
		if withConsole {
			return a.console(ctx, target, consoleOptions{})
		}
		a.notef("%s", demoHint)
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

func (a *app) reportTally(tally demo.Tally) error {
	var t table
	t.row("KIND", "SENT", "HANDLED", "ARCHIVED", "LOST", "REASON")
	for _, c := range tally[:len(tally)-1] {
		t.row(c.Kind, c.Sent, c.Handled, c.Archived, c.Lost, ops.Join(c.Reasons))
	}
	total, sign := tally.Total(), "="
	if total.Sent != total.Handled+total.Archived {
		sign = "≠"
	}
	text := fmt.Sprintf("\n%s\nsent %d %s handled %d + archived %d, lost %d\n", &t, total.Sent, sign, total.Handled, total.Archived, total.Lost)
	if err := report(a, text, tally...); err != nil {
		return err
	}
	return tally.Check()
}
