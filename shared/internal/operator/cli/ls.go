package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// The widths at which the table truncates a cell. --json truncates nothing.
const (
	keyWidth   = 24
	errorWidth = 80
)

func (a *app) lsCommand() *cobra.Command {
	return listCommand(a, ops.View.Letters, lettersTable, &cobra.Command{
		Use:   "ls",
		Short: "List archived letters",
		Long: `Lists the letters that meet every filter given, newest first. A message is listed
once, with its latest failure. Reading changes nothing.`,
		Example: `  siding ls --stage prod --consumer orders --since 2h
  siding ls --reason timeout,crashed --since yesterday
  siding ls --contains order-123 --json
  siding ls --where 'customer.id == 42 && total > 100'`,
	})
}

func lettersTable(t *table, letters []ops.Summary) {
	t.row("ID", "CONSUMER", "FAILED", "REASON", "ATTEMPTS", "STATUS", "KEY", "ERROR")
	for _, l := range letters {
		t.row(l.ID, l.Consumer, timestamp(l.FailedAt), l.Reason, l.Attempts, l.Status, cmp.Or(shorten(l.Key, keyWidth), "-"), shorten(l.Error, errorWidth))
	}
}

// listCommand completes a command that searches the archive with the filter
// flags, and prints the results as a table or as JSON Lines.
func listCommand[T any](a *app, search func(ops.View, context.Context, ops.Filter) ([]T, ops.Damage, error), fill func(*table, []T), verb *cobra.Command) *cobra.Command {
	flags := a.addFilter(verb)
	a.addReveal(verb)
	verb.Args = arguments(0, 0)
	verb.RunE = func(verb *cobra.Command, _ []string) error {
		stage, filter, err := a.openLetters(verb.Context(), flags.parse, nil)
		if err != nil {
			return err
		}
		defer a.noteBrakes(verb.Context(), stage, filter.Consumer) // last, so that a long list does not hide it
		rows, damage, err := search(a.viewOf(stage), verb.Context(), filter)
		switch {
		case err != nil:
		case a.json:
			err = writeJSONLines(a.stdout, rows...)
		case len(rows) == 0:
			a.notef("No letters match.")
		default:
			var t table
			fill(&t, rows)
			err = t.print(a.stdout)
		}
		if err == nil {
			a.noteSearch(filter, len(rows))
		}
		return errors.Join(err, damage.Err())
	}
	return verb
}
