package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// The widths past which the table cuts a cell. --json cuts nothing.
const (
	keyWidth   = 24
	errorWidth = 80
)

func (a *app) lsCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "ls",
		Short: "List archived letters",
		Long: `Lists the letters that meet every filter given, newest first. A message is listed
once, with its latest failure. Reading changes nothing.`,
		Example: `  siding ls --stage prod --consumer orders --since 2h
  siding ls --reason timeout,crashed --since yesterday
  siding ls --contains order-123 --json
  siding ls --where 'customer.id == 42 && total > 100'`,
		Args: arguments(0, 0),
	}
	filter := a.addFilter(verb)
	verb.RunE = func(verb *cobra.Command, _ []string) error { return a.ls(verb.Context(), filter) }
	return verb
}

func (a *app) ls(ctx context.Context, flags *filterFlags) error {
	filter, err := flags.parse(nil)
	if err != nil {
		return err
	}
	stage, err := a.openLetters(ctx, filter.Consumer)
	if err != nil {
		return err
	}
	letters, damage, err := stage.Letters(ctx, filter)
	if err != nil {
		return err
	}
	switch {
	case a.json:
		err = writeJSONLines(a.stdout, letters...)
	case len(letters) == 0:
		a.notef("No letters match.")
	default:
		var t table
		t.row("ID", "CONSUMER", "FAILED", "REASON", "ATTEMPTS", "STATUS", "KEY", "ERROR")
		for _, l := range letters {
			t.row(l.ID, l.Consumer, timestamp(l.FailedAt), l.Reason, l.Attempts, l.Status, cmp.Or(shorten(l.Key, keyWidth), "-"), shorten(l.Error, errorWidth))
		}
		err = t.write(a.stdout)
	}
	return errors.Join(err, damage.Err())
}
