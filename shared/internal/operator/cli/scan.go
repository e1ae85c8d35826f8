package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

func (a *app) scanCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "scan [QUEUE DIR]",
		Short: "Copy any SQS dead-letter queue into a folder, with nothing deployed",
		Long: `Copies the messages of an SQS queue into a folder, which other commands read with
--archive. It deletes nothing, but the messages are hidden while it runs. Give the
queue's name, URL or ARN. With no arguments, it lists the region's dead-letter queues.`,
		Example: `  siding scan billing-dlq ./billing
  siding groups --archive ./billing`,
		Args: func(verb *cobra.Command, args []string) error { return arguments(2*min(len(args), 1), 2)(verb, args) },
		RunE: func(verb *cobra.Command, args []string) error {
			if err := refuseFlags(verb, "stage"); err != nil {
				return err
			}
			if len(args) == 0 {
				return a.listDLQs(verb.Context())
			} else if slices.Contains(args, "") {
				return usagef("an argument is empty: the form is `siding scan QUEUE DIR`")
			}
			a.target.Archive = args[1]
			return a.scan(verb.Context(), strings.TrimSpace(args[0]))
		},
	}
}

// addArchive gives the verbs the --archive flag, which makes them work on a folder instead of a stage. It returns the
// verbs.
func (a *app) addArchive(verbs ...*cobra.Command) []*cobra.Command {
	for _, verb := range verbs {
		verb.Flags().StringVar(&a.target.Archive, "archive", "", "use the folder `DIR` that siding scan made, instead of a stage")
		if verb.Name() == "replay" || verb.Name() == "console" {
			verb.Flags().StringVar(&a.target.To, "to", "", "with --archive, replay to the `QUEUE` with this name, URL or ARN (default: the one that SQS names)")
		}
	}
	return verbs
}

// checkArchive refuses a flag that conflicts with --archive, and a flag that needs --archive but is given without it.
func (a *app) checkArchive(verb *cobra.Command) error {
	switch given := verb.Flags().Changed; {
	case given("archive") && a.target.Archive == "":
		return usagef("--archive is empty")
	case given("archive") && given("stage"):
		return usagef("--archive takes the place of --stage: give one of them")
	case a.target.To != "" && a.target.Archive == "":
		return usagef("--to goes with --archive. A stage's letters go back to their own consumers")
	case given("archive") && given("to") && a.target.To == "":
		return usagef("--to is empty")
	default:
		return nil
	}
}

func (a *app) listDLQs(ctx context.Context) error {
	dlqs, err := ops.DLQs(ctx, a.target)
	if err != nil {
		return err
	}
	if len(dlqs) == 0 {
		a.notef("No queue is named by a redrive policy, or named like a DLQ. Check AWS_PROFILE and AWS_REGION. `siding scan QUEUE DIR` takes any queue.")
		return nil
	}
	var t table
	t.row("QUEUE", "MESSAGES", "REDRIVEN FROM")
	for _, q := range dlqs {
		messages := "unknown"
		if q.Messages != nil {
			messages = fmt.Sprint(*q.Messages)
		}
		t.row(q.Name, messages, cmp.Or(ops.Shorten(strings.Join(q.Sources, ","), errorWidth), "-"))
	}
	return report(a, t.String(), dlqs...)
}

func (a *app) scan(ctx context.Context, queue string) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	printed := time.Now()
	result, err := ops.Scan(ctx, a.target, queue, func(seen, depth int) {
		if time.Since(printed) >= time.Second {
			printed = time.Now()
			a.notef("saw %d of about %d", seen, depth)
		}
	})
	if result.At.IsZero() {
		return err
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = fmt.Errorf("%w: what was seen is in the folder, and a second scan adds the rest", errInterrupted)
	}
	for _, note := range result.Notes {
		a.notef("%s", note)
	}
	text := fmt.Sprintf("%s: %s; added %s to %s", result.Queue, result.Describe(), letterCount(result.Added), a.target.Archive)
	if result.Gone > 0 {
		text += fmt.Sprintf("; discarded %d that left the queue", result.Gone)
	}
	if err = errors.Join(err, report(a, oneLine(text)+"\n", result)); err == nil && result.Seen > 0 {
		a.notef("The queue still has them. Next: `siding groups %[1]s` or `siding console %[1]s`.", a.target.Flag())
	}
	return err
}
