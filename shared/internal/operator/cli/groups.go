package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) groupsCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "groups",
		Short: "Count letters by cause, or by a field",
		Long: `Counts letters by cause, the largest group first. A cause is an error without the
parts that differ between messages, such as ids.

The trend compares the last hour with the hour before, and ignores your filters.
"stopped" means that letters came in the last hour and then ceased. "quiet" means that
none came.`,
		Example: `  siding groups --stage prod --since 24h
  siding groups --archive ./billing --by customer.country`,
	}
	var field ops.Field
	verb.Flags().Func("by", "count by this `FIELD` of the body or, as attr:NAME, by this attribute", func(text string) (err error) {
		if field.Name != "" && field.Name != text { // completion parses each flag twice
			return errGivenTwice
		}
		field, err = ops.ParseField(text)
		return err
	})
	return a.listCommand(verb, func(ctx context.Context, view ops.View, filter ops.Filter) error {
		if field.Name != "" {
			groups, damage, err := view.GroupsBy(ctx, filter, field)
			return printList(a, filter, slices.Values(groups), damage, err, func(w io.Writer) error { return valuesTable(field, groups).print(w) })
		}
		groups, damage, err := view.Groups(ctx, filter)
		if err == nil {
			err = view.ExplainGroups(ctx, filter, groups)
		}
		return printList(a, filter, slices.Values(groups), damage, err, func(w io.Writer) error {
			_, err := io.WriteString(w, groupsTable(groups).String()+describeCommon(groups))
			return err
		})
	})
}

func groupsTable(groups []ops.Group) *table {
	var t table
	t.row("CAUSE ID", "LETTERS", "OPEN", "TREND", "FIRST SEEN", "LAST SEEN", "CONSUMERS", "EXAMPLE", "CAUSE")
	causes := ops.DistinguishEach(groups, func(g ops.Group) string { return g.Cause }, errorWidth)
	for i, g := range groups {
		consumers := strings.Join(slices.Sorted(maps.Keys(g.Consumers)), ",")
		t.row(g.CauseID, g.Count, g.Statuses[ops.StatusOpen], g.Trend, timestamp(g.FirstSeen), timestamp(g.LastSeen),
			ops.Shorten(consumers, errorWidth/2), cmp.Or(g.Example.ID, "-"), causes[i])
	}
	return &t
}

// describeCommon lists the values that stand out in each group, with the flag that selects their letters.
func describeCommon(groups []ops.Group) (text string) {
	for _, g := range groups {
		var t table
		title := fmt.Sprintf("Cause %s has no error. Of its letters:", g.CauseID)
		for _, c := range g.Common {
			name, value := c.Filter()
			t.row(fmt.Sprintf("%4s have %s = %s", c.Share(), c.Field, c.Value), "--"+name+" "+ops.ShellWord(value))
			if c.Of < g.Count {
				title = fmt.Sprintf("Cause %s has no error. Of a sample of %d of its letters:", g.CauseID, c.Of)
			}
		}
		text += block(title, t.String())
	}
	return text
}

func valuesTable(field ops.Field, groups []ops.ValueGroup) *table {
	var t table
	t.row(field.Name, "LETTERS", "OPEN", "FIRST SEEN", "LAST SEEN", "EXAMPLE")
	for _, g := range groups {
		t.row(valueCell(g.Value), g.Count, g.Statuses[ops.StatusOpen], timestamp(g.FirstSeen), timestamp(g.LastSeen), g.Example)
	}
	return &t
}
