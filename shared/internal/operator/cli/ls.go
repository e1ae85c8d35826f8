package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// The widths at which the table truncates a cell. --json truncates nothing.
const (
	keyWidth   = 24
	valueWidth = 40
	errorWidth = 80
)

func (a *app) lsCommand() *cobra.Command {
	var columns []ops.Field
	verb := &cobra.Command{
		Use:   "ls",
		Short: "List archived letters",
		Long: `Lists the letters that match every filter, newest first. A message is listed once,
with its latest failure.`,
		Example: `  siding ls --stage prod --consumer orders --since 2h
  siding ls --where 'total > 100' --column customer.id`,
	}
	verb.Flags().Func("column", "also show this `FIELD` of the body or, as attr:NAME, this attribute; may be repeated", func(text string) error {
		field, err := ops.ParseField(text)
		columns = append(columns, field)
		return err
	})
	return a.listCommand(verb, func(ctx context.Context, view ops.View, filter ops.Filter) error {
		letters, damage, err := view.Letters(ctx, filter, columns...)
		return printList(a, filter, letters, damage, err, func(w io.Writer) error { return printRows(w, letterRows(letters, columns)) })
	})
}

func letterRows(letters iter.Seq[ops.Summary], columns []ops.Field) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		cells := []string{"ID", "CONSUMER", "FAILED", "REASON", "ATTEMPTS", "STATUS", "KEY"}
		for _, field := range columns {
			cells = append(cells, field.Name)
		}
		if cells = append(cells, "ERROR"); !yield(cells) {
			return
		}
		for l := range letters {
			cells = append(cells[:0], l.ID, l.Consumer, timestamp(l.FailedAt), string(l.Reason), strconv.Itoa(l.Attempts), string(l.Status), cmp.Or(ops.Shorten(l.Key, keyWidth), "-"))
			for _, field := range columns {
				cells = append(cells, valueCell(l.Fields[field.Name]))
			}
			if !yield(append(cells, ops.Shorten(l.Error, errorWidth))) {
				return
			}
		}
	}
}

// valueCell shows a field's value as JSON, so that 3 and "3" differ. It shows a missing field as a dash.
func valueCell(value json.RawMessage) string {
	return cmp.Or(ops.Shorten(string(value), valueWidth), "-")
}

// listCommand adds the filter flags to a command that searches the archive, and makes the command run list.
func (a *app) listCommand(verb *cobra.Command, list func(context.Context, ops.View, ops.Filter) error) *cobra.Command {
	flags := a.addFilter(verb)
	a.addReveal(verb)
	verb.Args = arguments(0, 0)
	verb.RunE = func(verb *cobra.Command, _ []string) error {
		stage, filter, err := a.openLetters(verb.Context(), flags.parse, nil)
		if err != nil {
			return err
		}
		defer a.noteBrakes(verb.Context(), stage, filter.Consumer) // last, so that a long list does not hide it
		return list(verb.Context(), a.viewOf(stage), filter)
	}
	return verb
}

// printList prints the result of a search, as JSON Lines or else with printText.
func printList[T any](a *app, filter ops.Filter, rows iter.Seq[T], damage ops.Damage, err error, printText func(io.Writer) error) error {
	if err != nil {
		return errors.Join(err, damage.Err())
	}
	found := 0
	for range rows {
		found = 1 // noteSearch only needs to know whether there are any rows
		break
	}
	switch {
	case a.json:
		err = writeEachJSON(a.stdout, rows)
	case found == 0:
		a.notef("No letters match.")
	default:
		err = printText(a.stdout)
	}
	if err == nil {
		a.noteSearch(filter, found)
	}
	return errors.Join(err, damage.Err())
}
