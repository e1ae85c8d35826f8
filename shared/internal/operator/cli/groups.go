package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) groupsCommand() *cobra.Command {
	return listCommand(a, ops.View.Groups, groupsTable, &cobra.Command{
		Use:   "groups",
		Short: "Count letters by cause",
		Long: `Groups the letters that meet every filter by their cause, the largest group first.
The trend compares the last hour with the one before: new, rising, steady, falling,
stopped if its letters have ceased, or quiet if the last hour has none. It ignores the
filters. Reading changes nothing.`,
		Example: `  siding groups --stage prod --since 24h
  siding groups --consumer orders --status open --json`,
	})
}

func groupsTable(t *table, groups []ops.Group) {
	t.row("CAUSE ID", "LETTERS", "OPEN", "TREND", "FIRST SEEN", "LAST SEEN", "CONSUMERS", "EXAMPLE", "CAUSE")
	causes := ops.DistinguishEach(groups, func(g ops.Group) string { return g.Cause }, errorWidth)
	for i, g := range groups {
		consumers := strings.Join(slices.Sorted(maps.Keys(g.Consumers)), ",")
		t.row(g.CauseID, g.Count, g.Statuses[ops.StatusOpen], g.Trend, timestamp(g.FirstSeen), timestamp(g.LastSeen),
			shorten(consumers, errorWidth/2), cmp.Or(g.Example.ID, "-"), causes[i])
	}
}
