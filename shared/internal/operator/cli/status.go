package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) statusCommand() *cobra.Command {
	verb := &cobra.Command{
		Use:   "status",
		Short: "Show each consumer's pending messages, open letters and health",
		Long: `Shows these columns for each consumer. SQS's counts are approximate, and a count that
cannot be read shows as "?".

    BACKLOG       messages waiting on the source, or Kafka's lag
    IN FLIGHT     SQS messages that are running, or waiting on the source for a retry
    RETRYING      messages in the retry and timer queues
    DLQ           letters that are not archived yet
    OPEN LETTERS  archived letters that nobody has dealt with
    HEALTH        running, paused, partly-paused, changing, failing, disabled or missing

Notes under the table explain each problem, but a bad HEALTH does not affect the exit
status. Lambda does not report trouble reading an SQS queue, so also watch BACKLOG.`,
		Example: `  siding status --stage prod`,
		Args:    arguments(0, 0),
		RunE:    func(verb *cobra.Command, _ []string) error { return a.status(verb.Context()) },
	}
	a.addReveal(verb)
	return verb
}

func (a *app) status(ctx context.Context) error {
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return ops.OverviewPolicy.NeededFor(err)
	}
	statuses, damage, unread := a.viewOf(stage).Status(ctx)
	if slices.ContainsFunc(statuses, func(s ops.ConsumerStatus) bool { return s.OpenLettersPartial }) {
		defer a.notePartial()
	}
	if a.json {
		return errors.Join(writeJSONLines(a.stdout, statuses...), unread, damage.Err())
	}
	var t table
	var notes string
	mappings := newMappingTable()
	t.row("CONSUMER", "BACKLOG", "IN FLIGHT", "RETRYING", "DLQ", "OPEN LETTERS", "HEALTH")
	for _, s := range statuses {
		open := strconv.Itoa(s.OpenLetters)
		if s.OpenLettersUnknown != "" {
			open = "?"
		}
		if !s.Archived {
			open += "  (archiving is off)"
		}
		var backlog, inFlight any = s.Backlog, s.InFlight
		if s.OnBroker {
			inFlight = "-"
		}
		if s.BacklogUnknown != "" {
			backlog = "?"
			a.notef("The backlog of %s is not known: %s", s.Consumer, oneLine(s.BacklogUnknown))
		}
		retrying, health := strconv.Itoa(s.Retrying), string(s.Health)
		if s.Adopted {
			retrying, health = "-", health+" (adopted DLQ)"
		}
		if s.RetryingUnknown != "" {
			retrying += "+"
			a.notef("%s may have more records retrying: %s", s.Consumer, oneLine(s.RetryingUnknown))
		}
		if s.BrakeUnknown != "" {
			a.notef("Messages may be held: %s", oneLine(s.BrakeUnknown))
		}
		if s.Brake != nil {
			health += ", holding"
			notes += "\n" + describeBrake(stage, s.Brake)
		}
		if s.AtRate != "" {
			health += ", at its rate of " + oneLine(s.AtRate)
		}
		if s.RateUnknown != "" {
			a.notef("%s may be at its rate limit: %s", s.Consumer, oneLine(s.RateUnknown))
		}
		if len(s.BlockedKeys) > 0 {
			health += ", keys blocked"
		}
		notes += describeBlocks(stage, s)
		if s.LagHidesRecords() {
			notes += fmt.Sprintf("\n%s has %s more to handle than its backlog shows, in its retry queue.\n", s.Consumer, retrying)
		}
		if s.QueuesUnknown != "" {
			t.row(s.Consumer, "?", "?", "?", "?", open, health)
		} else {
			t.row(s.Consumer, backlog, inFlight, retrying, s.DLQ, open, health)
		}
		mappings.add(s.Consumer, s.Mappings)
		if s.HealthUnknown == "" && (s.Health != ops.HealthRunning || s.Undone) {
			notes += "\n" + describePause(stage, s.Consumer, s.Pause)
		}
	}
	_, err = io.WriteString(a.stdout, t.String()+"\n"+mappings.String()+notes)
	return errors.Join(err, unread, damage.Err())
}
