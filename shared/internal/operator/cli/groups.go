package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) groupsCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "groups",
		Short: "Count letters by cause",
		Long: `Groups the letters that meet every filter by their cause, the largest group first.
The trend compares the last hour with the one before: new, rising, steady, falling,
or quiet if the last hour has none. Reading changes nothing.`,
		Example: `  siding groups --stage prod --since 24h
  siding groups --consumer orders --status open --json`,
		Args: arguments(0, 0),
	}
	filter := a.addFilter(verb)
	verb.RunE = func(verb *cobra.Command, _ []string) error { return a.groups(verb.Context(), filter) }
	return verb
}

func (a *app) groups(ctx context.Context, flags *filterFlags) error {
	filter, err := flags.parse(nil)
	if err != nil {
		return err
	}
	stage, err := a.openLetters(ctx, filter.Consumer)
	if err != nil {
		return err
	}
	groups, damage, err := stage.Groups(ctx, filter)
	switch {
	case err != nil:
	case a.json:
		err = writeJSONLines(a.stdout, groups...)
	case len(groups) == 0:
		a.notef("No letters match.")
	default:
		var t table
		t.row("CAUSE ID", "LETTERS", "OPEN", "TREND", "FIRST SEEN", "LAST SEEN", "CONSUMERS", "EXAMPLE", "CAUSE")
		for _, g := range groups {
			consumers := strings.Join(slices.Sorted(maps.Keys(g.Consumers)), ",")
			t.row(g.CauseID, g.Count, g.Statuses[ops.StatusOpen], g.Trend, timestamp(g.FirstSeen), timestamp(g.LastSeen),
				shorten(consumers, errorWidth/2), g.Example.ID, shorten(g.Cause, errorWidth))
		}
		err = t.write(a.stdout)
	}
	return errors.Join(err, damage.Err())
}
