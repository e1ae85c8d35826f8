package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) parkedCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "parked",
		Short: "List the messages that wait behind a blocked key",
		Long: `With strict_order, a letter blocks the later messages of its key, which are then called
parked. This lists them in the order that they would run. --json prints them whole.`,
		Example: `  siding parked --stage prod --consumer payments --key account-42`,
		Args:    arguments(0, 0),
	}
	flags := a.addFilter(verb)
	for _, field := range ops.FilterFields {
		if flag := verb.Flags().Lookup(field.Name); flag != nil {
			flag.Hidden = !field.IsOfMessage()
		}
	}
	a.addReveal(verb)
	verb.RunE = func(verb *cobra.Command, _ []string) error { return a.listParked(verb.Context(), flags) }
	return verb
}

func (a *app) listParked(ctx context.Context, flags *filterFlags) error {
	filter, err := flags.parse(nil)
	if err != nil {
		return err
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	parked, err := a.viewOf(stage).Parked(ctx, filter)
	if err != nil {
		return err
	}
	defer a.noteSearch(filter, len(parked))
	if a.json {
		return writeJSONLines(a.stdout, parked...)
	}
	if len(parked) == 0 {
		a.notef("No parked messages match.")
		return nil
	}
	var t table
	t.row("ID", "CONSUMER", "KEY", "SENT", "BEHIND LETTER")
	for _, p := range parked {
		t.row(p.Message.ID, p.Consumer, ops.Shorten(p.Message.Key, keyWidth), timestamp(p.Message.Origin.SentAt), cmp.Or(p.Letter, "-"))
	}
	return t.print(a.stdout)
}
