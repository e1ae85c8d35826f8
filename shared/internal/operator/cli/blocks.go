package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
	"github.com/siding-dlq/siding/shared/internal/redact"
)

// describeBlocks lists a consumer's blocked keys, and says what to do about those that are stuck.
func describeBlocks(stage *ops.Stage, s ops.ConsumerStatus) (text string) {
	if len(s.BlockedKeys) > 0 {
		var t table
		t.row("", "KEY", "WAITING", "BEHIND LETTER", "SINCE", "THE KEY")
		for _, k := range s.FirstBlocked() {
			t.row("", k.Key, k.Waiting, cmp.Or(k.Letter, "-"), timestamp(k.Since), k.State.Explain())
		}
		text = fmt.Sprintf("\n%s has blocked keys: %d, with %d waiting.\n%s", s.Consumer, len(s.BlockedKeys), s.Parked(), t.String())
	}
	if more := len(s.BlockedKeys) - len(s.FirstBlocked()); more > 0 {
		text += fmt.Sprintf("  and %d more, which --json lists\n", more)
	}
	if slices.ContainsFunc(s.BlockedKeys, func(k ops.BlockedKey) bool { return k.State.NeedsRelease() }) {
		text += fmt.Sprintf("  If a key's letter is gone or its messages have stopped, run `siding release %s --key KEY --stage %s`.\n", s.Consumer, stage.Name)
		text += fmt.Sprintf("  That runs its messages, so first look at them with `siding parked --key KEY --stage %s`.\n", stage.Name)
	}
	if slices.ContainsFunc(s.BlockedKeys, func(k ops.BlockedKey) bool { return strings.Contains(k.Key, redact.Mark) }) {
		text += fmt.Sprintf("  `siding status --reveal --stage %s` shows the masked keys.\n", stage.Name)
	}
	if r := s.LastRelease(); r != nil {
		text += fmt.Sprintf("\nA key of %s was last released by hand at %s, by %s (%s).\n", s.Consumer, timestamp(r.At), oneLine(r.By), oneLine(r.Note))
	}
	return text
}

type releaseOptions struct {
	key, note           string
	base64, yes, dryRun bool
}

func (a *app) releaseCommand() *cobra.Command {
	var o releaseOptions
	verb := &cobra.Command{
		Use:   "release CONSUMER --key KEY",
		Short: "Run the messages of a blocked key whose letter is gone",
		Long: `With strict_order, a letter blocks the later messages of its key. This runs them in
order, after asking you. Use it when status says that the letter is gone, or that the
messages have stopped moving. If the letter is still open, replay or discard it instead.`,
		Example:           `  siding release payments --key account-42 --stage prod --note "the letter expired"`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeConsumerFirst,
		RunE:              func(verb *cobra.Command, args []string) error { return a.release(verb.Context(), args[0], o) },
	}
	flags := verb.Flags()
	flags.StringVar(&o.key, "key", "", "the whole `KEY`: a FIFO group id, or the key of a record or an item")
	flags.BoolVar(&o.base64, "base64", false, "read --key as base64, for a key that is not text")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show what would be released and change nothing")
	flags.StringVar(&o.note, "note", "", "`TEXT` to record with your name and the time")
	return verb
}

func (a *app) release(ctx context.Context, consumer string, o releaseOptions) error {
	if o.key == "" {
		return usagef("say which key with --key: `siding status` lists those that are blocked")
	}
	if o.base64 {
		key, err := base64.StdEncoding.DecodeString(o.key)
		if err != nil {
			return usagef("--key is not base64: %v", err)
		}
		o.key = string(key)
	}
	if err := ops.CheckNote(o.note); err != nil {
		return usageError{err}
	}
	stage, err := ops.Open(ctx, a.target)
	if err != nil {
		return err
	}
	plan, err := stage.PlanRelease(ctx, consumer, o.key)
	if err != nil {
		return err
	}
	a.notef("Key %q of %s in stage %s has %d waiting, behind letter %s.", o.key, consumer, stage.Name, plan.Waiting, oneLine(cmp.Or(plan.Letter, "none")))
	if plan.LetterIsOpen {
		a.notef("That letter has not been dealt with, so they would overtake it. To keep the order, replay or discard it instead.")
	}
	if o.dryRun {
		return report(a, "", plan)
	}
	if !o.yes {
		if err := a.ask("release", "the key"); err != nil {
			return err
		}
	}
	if err := plan.Apply(ctx, o.note); err != nil {
		return err
	}
	return report(a, fmt.Sprintf("released, with %d waiting\n", plan.Waiting), plan)
}
