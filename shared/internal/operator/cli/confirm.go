package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/siding-dlq/siding/shared/internal/operator/ops"
)

// changeFlags are shared by the verbs that change letters.
type changeFlags struct {
	filter           *filterFlags
	all, yes, dryRun bool
	note             string
}

func (a *app) addChangeFlags(verb *cobra.Command) *changeFlags {
	c := &changeFlags{filter: a.addFilter(verb)}
	flags := verb.Flags()
	flags.BoolVar(&c.all, "all", false, "select every letter, when no id or filter is given")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&c.dryRun, "dry-run", false, "show what is selected and change nothing")
	flags.StringVar(&c.note, "note", "", "`TEXT` to record with your name and the time")
	return c
}

func (c *changeFlags) parse(ids []string) (ops.Filter, error) {
	if err := ops.CheckNote(c.note); err != nil {
		return ops.Filter{}, usageError{err}
	}
	filter, err := c.filter.parse(ids)
	if err == nil && filter.IsZero() && !c.all {
		err = usagef("say which letters: give ids, a filter such as --cause or --consumer, or --all")
	}
	return filter, err
}

// review previews a change and, unless the flags say otherwise, asks for confirmation.
func (a *app) review(verb string, p ops.Preview, damage ops.Damage, flags *changeFlags) error {
	if err := a.preview(verb, p, damage, flags.dryRun); err != nil || flags.dryRun || flags.yes || p.Letters == 0 {
		return err
	}
	return a.ask(verb, letterCount(p.Letters))
}

// maxPreviewRows limits the preview, so that the total and the prompt fit on one screen.
const maxPreviewRows = 20

// preview prints a summary of the selected letters. It goes to stdout for a dry run without --json, and to stderr
// otherwise.
func (a *app) preview(verb string, p ops.Preview, damage ops.Damage, dryRun bool) error {
	text := fmt.Sprintf("No letters to %s in %s.\n", verb, a.target.Place())
	if p.Letters > 0 {
		var t table
		t.row("", "LETTERS", "CONSUMER", "CAUSE ID", "CAUSE")
		causes := ops.DistinguishEach(p.Causes, func(c ops.CauseCount) string { return c.Cause }, errorWidth)
		for i, c := range p.Causes[:min(len(p.Causes), maxPreviewRows)] {
			t.row("", c.Count, c.Consumer, c.CauseID, causes[i])
		}
		text = fmt.Sprintf("%s to %s in %s:\n%s", letterCount(p.Letters), verb, a.target.Place(), t.String())
		if more := len(p.Causes) - maxPreviewRows; more > 0 {
			text += fmt.Sprintf("  and %d more causes\n", more)
		}
	}
	for _, note := range p.Notes {
		text += oneLine(note) + "\n"
	}
	if len(damage) > 0 {
		text += "Part of the archive is damaged, so letters may be missing from this.\n"
	}
	out := a.stderr
	if dryRun && !a.json {
		out = a.stdout
	}
	_, err := fmt.Fprint(out, text)
	return err
}

func letterCount(n int) string { return ops.Plural(n, "letter") }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// ask prompts the user, and returns an error unless the answer is yes.
func (a *app) ask(verb, what string) error {
	if !isTerminal(a.stdin) {
		return usagef("there is no terminal to ask on, so nothing was done: add --yes to %s, or --dry-run to look", verb)
	}
	fmt.Fprintf(a.stderr, "Go ahead and %s %s? [y/N] ", verb, what)
	answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of input counts as "no"
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was done")
	}
	return nil
}
